// The directory of where processes are on the network. A card stays on its owner's node, and each
// question travels there.
#include "cards.h"

#include "door.h"
#include "line.h"
#include "nodes.h"
#include "post.h"

#include <stdlib.h>

struct reader {
    uint64_t number;
    struct line *line;
    struct boot_card card;
    struct listing *listing; // once it has published that card
    LIST_ENTRY(reader) link;
};

struct listing {
    const struct reader *owner;
    struct bytes questions; // that have no answer yet
};

static LIST_HEAD(, reader) readers;

static struct listing *listing_of(struct rank *rank)
{
    if (!rank->listing)
        rank->listing = allocate(1, sizeof *rank->listing);
    return rank->listing;
}

static struct rank *rank_with_id(uint64_t job_id, int number, int *round)
{
    const struct job *job = job_with_id(job_id, round);
    return job ? rank_find(job->number, number) : NULL;
}

static bool has_ended(const struct rank *rank, int round)
{
    return rank->rounds > round + 1 || (!rank->client && (rank->rounds > round || !rank->pid));
}

// Returns false if the answer must wait.
static bool answer(const struct card_question *question)
{
    int round;
    struct rank *rank = rank_with_id(question->job_id, question->rank, &round);
    struct boot_card card = {.job_id = question->job_id, .rank = question->rank};
    if (rank && !has_ended(rank, round)) {
        const struct reader *owner = listing_of(rank)->owner;
        if (!owner || owner->card.job_id != question->job_id)
            return false;
        card = owner->card;
    } else if (question->rank == BOOT_CARD_OF_LAUNCHER && door_best_address()) {
        card.address_bytes = sizeof(struct in6_addr);
        memcpy(card.address, door_best_address(), card.address_bytes);
    }
    post(question->node, card_answer, question->reader, card);
    return true;
}

void cards_review(struct rank *rank)
{
    if (!rank->listing)
        return;
    struct bytes *questions = &rank->listing->questions;
    struct card_question *all = (void *)questions->memory;
    size_t kept = 0;
    for (size_t i = 0; i < questions->end / sizeof *all; i++)
        if (!answer(&all[i]))
            all[kept++] = all[i];
    questions->end = kept * sizeof *all;
}

// An agent knows only some jobs; the root knows them all.
void hear_card_question(const struct card_question *question, struct delivery delivery)
{
    int round;
    struct rank *rank = rank_with_id(question->job_id, question->rank, &round);
    const int node = rank ? rank->node : ROOT;
    if (node != self.node)
        post_message(node, KIND_card_question, question, NULL, 0);
    else if (!answer(question) && rank)
        bytes_add(&listing_of(rank)->questions, question, sizeof *question);
}

void hear_card_answer(const struct card_answer *message, struct delivery delivery)
{
    for (struct reader *reader = LIST_FIRST(&readers); reader; reader = LIST_NEXT(reader, link))
        if (reader->number == message->reader)
            line_send(reader->line, &message->card, sizeof message->card);
}

static void withdraw(struct reader *reader)
{
    if (reader->listing && reader->listing->owner == reader)
        reader->listing->owner = NULL;
    reader->listing = NULL;
}

static void publish(struct reader *reader, const struct boot_card *card)
{
    int round;
    struct rank *rank = rank_with_id(card->job_id, card->rank, &round);
    withdraw(reader);
    if (!rank)
        return;
    reader->card = *card;
    reader->listing = listing_of(rank);
    reader->listing->owner = reader;
    cards_review(rank);
}

static void hear_reader(void *owner, const void *message, size_t size)
{
    struct reader *reader = owner;
    const struct boot_card *card = message;
    if (size != sizeof *card) {
        withdraw(reader);
        LIST_REMOVE(reader, link);
        line_close(reader->line);
        free(reader);
    } else if (card->address_bytes) {
        publish(reader, card);
    } else {
        post(self.node, card_question, self.node, card->rank, reader->number, card->job_id);
    }
}

void cards_serve(int socket)
{
    static uint64_t count;
    struct reader *reader = allocate(1, sizeof *reader);
    reader->number = ++count;
    reader->line = line_open(socket, hear_reader, reader);
    LIST_INSERT_HEAD(&readers, reader, link);
}
