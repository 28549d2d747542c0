// What the launchers of one job say to each other. They are of one release, and nothing stores it.
//
// A message is one of these records, and then a tail of any length. The root, which is mpiexec
// itself, passes on those between two agents.
#pragma once

#include "common/boot_protocol.h"
#include "image/report.h"

#include <stdbool.h>
#include <stddef.h>

enum { ROOT = 0 };                 // the number of mpiexec's own node
enum { LONGEST_TAIL = 256 << 20 }; // above the order of the largest job

// What the hearer gets beside the record. A NUL follows the tail.
struct delivery {
    int from;
    const char *tail;
    size_t tail_size;
};

// Starting and ending.

struct heartbeat {
    char nothing;
};

struct summons { // start the agent of a node; the tail is its host
    int32_t node;
    bool is_neighbour; // that is the hearer's own host
};

struct no_show { // the command that was to start an agent has failed; the tail says how
    int32_t node;
};

struct failure { // the tail is a verdict's line
    int32_t status;
};

struct signalling {
    int32_t signal;
};

struct last_call { // no more checkpoints begin
    char nothing;
};

struct closing { // end all processes
    bool has_failed, ranks_told;
};

struct closed {
    bool has_records;
    int64_t input_taken; // how many bytes of the standard input have left this node's pipe
};

// Jobs and ranks.

// The ranks of some nodes that share their processors, and one node's part of them.
struct share {
    int32_t first, own, total;
};

struct job_order { // the tail has the runs, and then the programs as in a spawn order
    int32_t job, run_count;
    uint64_t id, parent_port;
    struct share share;
    // For a spawned job, if changes to files are being recorded; else the lineage is 0.
    uint64_t lineage;
    int32_t part;
};

struct job_failure { // it did not start; the tail says why
    int32_t job, status;
};

struct job_recall {
    int32_t job;
};

enum rank_event {
    RANK_JOINED, // the value says whether the program runs below the process that we started
    RANK_ACTIVE,
    RANK_ABORTED,
    RANK_EXITING,
    RANK_DISCONNECTED,
    RANK_ENDED, // the value is the wait status
};

struct rank_news {
    int32_t job, rank, event, value;
};

struct spawn_request { // the tail is the order
    int32_t caller;
    uint64_t parent_port;
};

struct spawn_answer { // the tail is the problem, if any
    int32_t caller;
};

struct knock { // call a socket, and hang up
    uint64_t name;
};

// Services for the ranks and for tools.

struct card_question {
    int32_t node, rank; // the first is the asker's
    uint64_t reader, job_id;
};

struct card_answer {
    uint64_t reader;
    struct boot_card card;
};

struct dial { // goes from node to node, by way of the root
    int32_t origin, tried;
    uint64_t call, name;
};

struct dial_answer {
    uint64_t call;
    int32_t error;
};

struct relayed { // the tail is a message; with none, the socket has closed
    uint64_t call;
};

struct clock_question {
    int64_t asked;
};

struct clock_answer {
    int64_t asked, root_time;
};

struct survey_request { // the tail has the arguments
    int32_t job;
    uint64_t survey;
};

struct survey_size {
    int32_t nodes;
    uint64_t survey;
};

struct survey_order { // the tail has the arguments
    int32_t job, origin;
    uint64_t survey;
};

struct survey_piece { // the tail is the part of the finding's bytes from `offset` on
    uint64_t survey, offset;
    struct boot_finding finding;
};

// Checkpoints.

enum asker { ASKED_BY_LAUNCHER, ASKED_BY_SIGNAL, ASKED_BY_COMMAND, ASKED_BY_RANK };

struct save_request { // the tail is the directory, if it names one
    int32_t asker, saver;
    bool stops, has_no_journal;
};

struct save_news { // the tail is a report's text
    int32_t saver, kind;
};

struct work_order { // the tail is the directory
    bool restores, stops, has_company;
    int32_t parts, part;
    uint64_t number; // of the job's last checkpoint
    uint64_t lineage;
    bool has_journal, is_forced;
    bool input_goes_on; // it is the source that the job had, and nothing has been lost
};

struct work_report { // the tail is its text
    int32_t kind;
    struct tally tally;
};

struct work_answer { // to a meeting; the tail is the obstacle, or why the work does not go on
    bool goes_on;
    struct tally tally;
};

#define MESSAGES(MESSAGE)   \
    MESSAGE(heartbeat)      \
    MESSAGE(summons)        \
    MESSAGE(no_show)        \
    MESSAGE(failure)        \
    MESSAGE(signalling)     \
    MESSAGE(last_call)      \
    MESSAGE(closing)        \
    MESSAGE(closed)         \
    MESSAGE(job_order)      \
    MESSAGE(job_failure)    \
    MESSAGE(job_recall)     \
    MESSAGE(rank_news)      \
    MESSAGE(spawn_request)  \
    MESSAGE(spawn_answer)   \
    MESSAGE(knock)          \
    MESSAGE(card_question)  \
    MESSAGE(card_answer)    \
    MESSAGE(dial)           \
    MESSAGE(dial_answer)    \
    MESSAGE(relayed)        \
    MESSAGE(clock_question) \
    MESSAGE(clock_answer)   \
    MESSAGE(survey_request) \
    MESSAGE(survey_size)    \
    MESSAGE(survey_order)   \
    MESSAGE(survey_piece)   \
    MESSAGE(save_request)   \
    MESSAGE(save_news)      \
    MESSAGE(work_order)     \
    MESSAGE(work_report)    \
    MESSAGE(work_answer)

#define MESSAGE_KIND(name) KIND_##name,
enum message_kind { MESSAGES(MESSAGE_KIND) KIND_COUNT, KIND_SETUP };

// Each is defined by the file that the message concerns.
#define MESSAGE_HEARER(name) void hear_##name(const struct name *message, struct delivery delivery);
MESSAGES(MESSAGE_HEARER)
