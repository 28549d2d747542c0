// Runs `lucid` on each node of a job, and gathers what it writes.
#include "survey.h"

#include "clock.h"
#include "common/local_socket.h"
#include "image/files.h"
#include "inspector.h"
#include "job.h"
#include "nodes.h"
#include "post.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIECE = 1 << 20, CLOCK_ROUNDS = 8 };

// On the asker's node.
struct survey {
    uint64_t number;
    int socket, file;
    int nodes, finished; // the first is -1 until the root has said it
    uint64_t file_size;
    struct bytes places;
    LIST_ENTRY(survey) link;
};

// Where a node's bytes go in the file.
struct place {
    int64_t node;
    uint64_t offset;
};

// On each node.
struct errand {
    struct survey_order order;
    pid_t pid; // 0 once it has ended
    int status, output;
    LIST_ENTRY(errand) link;
};

static LIST_HEAD(, survey) surveys;
static LIST_HEAD(, errand) errands;

static struct boot_clock first_reading, reading;
static int rounds_left;

void survey_on_request(int socket, int job, int arguments)
{
    struct survey *survey = allocate(1, sizeof *survey);
    *survey = (struct survey){local_random_name(), socket, memfd_create("survey", MFD_CLOEXEC),
                              .nodes = -1};
    LIST_INSERT_HEAD(&surveys, survey, link);
    struct bytes text = bytes_of_file(arguments, PIECE);
    post_with(ROOT, survey_request, bytes_first(&text), bytes_size(&text), job, survey->number);
    bytes_free(&text);
}

void hear_survey_request(const struct survey_request *request, struct delivery delivery)
{
    const struct job *job = is_root() ? job_find(request->job) : NULL;
    int asked = 0;
    for (int i = 0; job && i < job->node_count; i++) {
        const int node = job->nodes[i];
        if (nodes[node].state != NODE_PRESENT)
            continue;
        post_with(node, survey_order, delivery.tail, delivery.tail_size, request->job,
                  delivery.from, request->survey);
        asked++;
    }
    post(delivery.from, survey_size, asked, request->survey);
}

static void send_finding(const struct errand *errand)
{
    const struct job *job = job_find(errand->order.job);
    struct boot_finding finding = {.status = errand->status, .clocks = {first_reading, reading}};
    snprintf(finding.host, sizeof finding.host, "%s", self.host);
    for (int i = 0; job && i < job->size; i++)
        if (job->ranks[i].node == self.node)
            finding.node = job->layout[i];
    finding.bytes = max64(lseek(errand->output, 0, SEEK_END), 0);
    char *piece = allocate(1, PIECE);
    uint64_t offset = 0;
    do {
        const size_t size = min64(PIECE, (int64_t)(finding.bytes - offset));
        read_at(errand->output, piece, size, offset);
        post_with(errand->order.origin, survey_piece, piece, size, errand->order.survey, offset,
                  finding);
        offset += size;
    } while (offset < finding.bytes);
    free(piece);
}

static void finish_errands(void)
{
    for (struct errand *errand = LIST_FIRST(&errands), *next; errand; errand = next) {
        next = LIST_NEXT(errand, link);
        if (errand->pid || rounds_left)
            continue;
        send_finding(errand);
        close(errand->output);
        LIST_REMOVE(errand, link);
        free(errand);
    }
}

void survey_read_clock(void)
{
    if (rounds_left)
        return;
    rounds_left = CLOCK_ROUNDS;
    post(ROOT, clock_question, nanoseconds_on(CLOCK_MONOTONIC));
}

void hear_clock_question(const struct clock_question *question, struct delivery delivery)
{
    post(delivery.from, clock_answer, question->asked, nanoseconds_on(CLOCK_MONOTONIC));
}

// The quickest round trip says the most.
void hear_clock_answer(const struct clock_answer *answer, struct delivery delivery)
{
    const int64_t time = nanoseconds_on(CLOCK_MONOTONIC), half = (time - answer->asked) / 2;
    if (rounds_left == CLOCK_ROUNDS || half < reading.uncertainty)
        reading = is_root()
                      ? (struct boot_clock){.time = time}
                      : (struct boot_clock){time - half, answer->root_time - (time - half), half};
    if (--rounds_left > 0) {
        post(ROOT, clock_question, time);
        return;
    }
    if (!first_reading.time)
        first_reading = reading;
    finish_errands();
}

static char *list_own_ranks(const struct job *job)
{
    char *text = NULL;
    size_t size;
    FILE *list = checked(open_memstream(&text, &size));
    fputs("LUCID_RANKS=", list);
    for (int i = 0, listed = 0; job && i < job->size; i++)
        if (job->ranks[i].node == self.node)
            fprintf(list, listed++ ? ",%d" : "%d", i);
    fclose(list);
    return text;
}

void hear_survey_order(const struct survey_order *order, struct delivery delivery)
{
    const struct job *job = job_find(order->job);
    struct words arguments = {0};
    for (size_t at = 0; at < delivery.tail_size; at += strlen(delivery.tail + at) + 1)
        words_add(&arguments, delivery.tail + at);
    struct errand *errand = allocate(1, sizeof *errand);
    *errand = (struct errand){*order, .status = W_EXITCODE(EXIT_FAILURE, 0),
                              .output = memfd_create("finding", MFD_CLOEXEC)};
    errand->pid =
        run_lucid(&arguments, list_own_ranks(job), job ? job->segment : -1, errand->output);
    LIST_INSERT_HEAD(&errands, errand, link);
    words_free(&arguments);
    survey_read_clock();
}

void survey_reaped(pid_t pid, int wait_status)
{
    struct errand *errand = LIST_FIND(&errands, pid, pid);
    if (errand) {
        errand->pid = 0;
        errand->status = wait_status;
    }
    finish_errands();
}

static void drop(struct survey *survey)
{
    close(survey->socket);
    close(survey->file);
    bytes_free(&survey->places);
    LIST_REMOVE(survey, link);
    free(survey);
}

static void answer_if_whole(struct survey *survey)
{
    if (survey->finished != survey->nodes)
        return;
    if (ftruncate(survey->file, (off_t)survey->file_size) == 0)
        local_send(survey->socket, &(int32_t){survey->nodes}, sizeof(int32_t), survey->file);
    drop(survey);
}

void hear_survey_size(const struct survey_size *message, struct delivery delivery)
{
    struct survey *survey = LIST_FIND(&surveys, number, message->survey);
    if (!survey)
        return;
    survey->nodes = message->nodes;
    answer_if_whole(survey);
}

// Where the node's finding lies in the file.
static uint64_t place_for(struct survey *survey, int node, uint64_t bytes)
{
    const struct place *places = (void *)survey->places.memory;
    for (size_t i = survey->places.end / sizeof *places; i-- > 0;)
        if (places[i].node == node)
            return places[i].offset;
    const struct place place = {node, survey->file_size};
    bytes_add(&survey->places, &place, sizeof place);
    survey->file_size += sizeof(struct boot_finding) + round_up((int64_t)bytes, 8);
    return place.offset;
}

void hear_survey_piece(const struct survey_piece *piece, struct delivery delivery)
{
    struct survey *survey = LIST_FIND(&surveys, number, piece->survey);
    const struct boot_finding *finding = &piece->finding;
    if (!survey)
        return;
    const uint64_t place = place_for(survey, delivery.from, finding->bytes);
    if (piece->offset > finding->bytes || delivery.tail_size > finding->bytes - piece->offset ||
        !write_at(survey->file, finding, sizeof *finding, place) ||
        !write_at(survey->file, delivery.tail, delivery.tail_size,
                  place + sizeof *finding + piece->offset)) {
        drop(survey);
        return;
    }
    survey->finished += piece->offset + delivery.tail_size == finding->bytes;
    answer_if_whole(survey);
}

void surveys_abandon(void)
{
    for (struct survey *survey = LIST_FIRST(&surveys), *next; survey; survey = next) {
        next = LIST_NEXT(survey, link);
        drop(survey);
    }
}
