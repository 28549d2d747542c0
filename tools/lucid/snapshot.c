// Takes a snapshot of a job: the state of each rank, and the call that each of its threads is in.
#include "snapshot.h"

#include "base/clock.h"
#include "core/progress.h"

#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { SNAPSHOT_FORMAT = 1, MOST_THREADS = 1 << 16, MOST_AWAITED = 1000 };

struct running_job job_of_argument(const char *argument)
{
    if (!argument || strcmp(argument, "-") != 0)
        return running_job_find(argument ? parse_pid(argument) : 0);
    struct running_job job;
    if (!running_job_open(&job, dup(STDIN_FILENO)))
        errx(EXIT_FAILURE, "no rank has started MPI");
    return job;
}

static void add_request(const struct target *target, json_t *awaited, const struct request *address)
{
    struct request request;
    if (peek(target, &request, address))
        json_array_append_new(awaited, describe_request(target, &request));
}

static json_t *describe_awaited(const struct target *target, const struct wait *wait)
{
    json_t *awaited = json_array();
    struct request_list list;
    struct request *request;
    if (wait->kind == WAIT_REQUEST) {
        add_request(target, awaited, wait->argument);
    } else if (wait->kind == WAIT_ANY_REQUEST && peek(target, &list, wait->argument)) {
        for (int i = 0; i < list.count && i < MOST_AWAITED; i++)
            if (peek(target, &request, list.requests + i))
                add_request(target, awaited, request);
    } else if (wait->kind == WAIT_SENDS) {
        json_array_append_new(awaited, json_pack("{ss}", "kind", "its sends"));
    } else if (wait->comm) {
        const char *kind = wait->kind == WAIT_PROBE ? "probe" : "members";
        json_array_append_new(awaited,
                              describe_message(target, kind, wait->comm, wait->peer, wait->tag));
    }
    return awaited;
}

// A wait lies on its thread's stack, so it is believed only if it was there before and after.
static void add_wait(const struct target *target, json_t *thread, const struct thread *address,
                     const struct wait *waiting)
{
    struct wait wait, again;
    if (!peek(target, &wait, waiting) || !wait.since)
        return;
    json_auto_t *awaited = describe_awaited(target, &wait);
    const struct wait *still;
    peek(target, &still, &address->waiting);
    if (still != waiting || !peek(target, &again, waiting) || again.since != wait.since)
        return;
    set_number(thread, "waiting_seconds", (double)(clock_now() - wait.since) / SECOND);
    json_object_set(thread, "awaits", awaited);
}

// The same goes for a call. NULL if the thread is in none.
static json_t *describe_thread(const struct target *target, const struct thread *address)
{
    enum { TRIES = 8 };
    for (int i = 0; i < TRIES; i++) {
        struct thread record;
        struct call call, again;
        if (!peek(target, &record, address) || !record.call)
            return NULL;
        peek(target, &call, record.call);
        const struct short_text name = peek_text(target, call.name);
        peek(target, &again, record.call);
        if (strncmp(name.text, "MPI", strlen("MPI")) != 0 || again.name != call.name ||
            again.caller != call.caller)
            continue;
        json_t *thread = json_pack("{si}", "thread", record.id);
        set_text(thread, "call", name.text);
        add_wait(target, thread, address, record.waiting);
        peek_source(target, thread, call.caller);
        return thread;
    }
    return json_pack("{ss}", "call", "MPI");
}

static void add_threads(const struct target *target, json_t *rank)
{
    json_t *threads = list_at(rank, "threads");
    struct thread record, *address;
    peek(target, &address, target->roots.threads);
    for (int i = 0; i < MOST_THREADS && peek(target, &record, address); i++) {
        for (int class = 0; class < LOCK_CLASSES; class ++) {
            add_integer(rank, "lock_waits", (long long)record.locks[class].contended);
            add_number(rank, "lock_wait_seconds", (double)record.locks[class].wait_time / SECOND);
        }
        json_array_append_new(threads, describe_thread(target, address));
        address = record.next;
    }
    sort_down(threads, "waiting_seconds");
    // For scripts, the rank itself shows its longest wait.
    json_t *first = json_array_get(threads, 0);
    const json_t *awaited = json_array_get(json_object_get(first, "awaits"), 0);
    json_object_update(rank, first);
    json_object_del(rank, "thread");
    for (const char *const *key = (const char *[]){"peer", "tag", "communicator", NULL}; *key;
         key++)
        json_object_set(rank, *key, json_object_get(awaited, *key));
}

static const char *look_inside(const struct running_job *job, int number, json_t *rank, bool listed)
{
    const struct mailbox *mailbox = &job->header->mailboxes[number];
    if (!rank_pid(job, number) || !mailbox->notice.roots)
        return "starting";
    const char state = process_status(rank_pid(job, number)).state;
    if (!state || state == 'Z' || mailbox->notice.spell == SPELL_FOR_EVER)
        return "ended";
    struct target target;
    const char *problem = target_open(&target, job, number, O_RDONLY);
    if (problem) {
        set_text(rank, "problem", problem);
        return "unknown";
    }
    add_threads(&target, rank);
    add_queues(&target, rank, listed);
    target_close(&target);
    if (state == 'T' || state == 't')
        return "stopped";
    return json_object_get(rank, "awaits") ? "waiting"
           : json_object_get(rank, "call") ? "in MPI"
                                           : "computing";
}

json_t *snapshot_take(const struct running_job *job, bool listed)
{
    json_t *snapshot = json_pack("{si sf}", "format", SNAPSHOT_FORMAT, "clock_seconds",
                                 (double)clock_now() / SECOND);
    for (int number = 0; number < job->size; number++) {
        const struct mailbox *mailbox = &job->header->mailboxes[number];
        json_t *rank =
            json_pack("{si si ss sb sb}", "rank", number, "pid", rank_pid(job, number), "state", "",
                      "deadlocked", mailbox->notice.is_deadlocked, "congested", mailbox->congested);
        set_text(rank, "state", look_inside(job, number, rank, listed));
        json_array_append_new(list_at(snapshot, "ranks"), rank);
    }
    return snapshot;
}
