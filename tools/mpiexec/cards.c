// The directory of where processes are on the network.
#include "cards.h"

#include "boot/protocol.h"
#include "line.h"

#include <stdlib.h>
#include <sys/queue.h>

struct reader {
    struct line *line;
    struct boot_card card; // its own, once that has an address
    LIST_ENTRY(reader) link;
};

struct question {
    struct reader *asker;
    struct boot_card about;
    struct question *next;
};

static LIST_HEAD(, reader) readers;
static struct question *questions;

static bool has_ended(const struct boot_card *about)
{
    int round;
    const struct job *job = job_with_id(about->job_id, &round);
    const struct rank *rank = job ? rank_find(job->number, about->rank) : NULL;
    if (!rank) // only an adopted or restarted process has an id that we did not give
        return job;
    return rank->rounds > round + 1 || (!rank->client && (rank->rounds > round || !rank->pid));
}

static bool answer(const struct question *question)
{
    const struct boot_card *about = &question->about, *found = has_ended(about) ? about : NULL;
    for (struct reader *reader = LIST_FIRST(&readers); reader && !found;
         reader = LIST_NEXT(reader, link))
        if (reader->card.address_bytes && reader->card.job_id == about->job_id &&
            reader->card.rank == about->rank)
            found = &reader->card;
    if (found)
        line_send(question->asker->line, found, sizeof *found);
    return found;
}

static void settle_questions(const struct reader *gone)
{
    for (struct question **link = &questions, *question; (question = *link);)
        if (question->asker == gone || answer(question)) {
            *link = question->next;
            free(question);
        } else {
            link = &question->next;
        }
}

static void hear(void *owner, const void *message, size_t size)
{
    struct reader *reader = owner;
    const struct boot_card *card = message;
    if (size != sizeof *card) {
        LIST_REMOVE(reader, link);
        settle_questions(reader);
        line_close(reader->line);
        free(reader);
        return;
    }
    if (card->address_bytes) {
        reader->card = *card;
    } else {
        struct question *question = allocate(1, sizeof *question);
        *question = (struct question){reader, *card, questions};
        questions = question;
    }
    settle_questions(NULL);
}

void cards_serve(int socket)
{
    struct reader *reader = allocate(1, sizeof *reader);
    reader->line = line_open(socket, hear, reader);
    LIST_INSERT_HEAD(&readers, reader, link);
}

void cards_review(struct rank *rank)
{
    settle_questions(NULL);
}
