// Takes a snapshot of a job: the state of each rank, and the call that each of its threads is in.
#include "snapshot.h"

#include "common/clock.h"
#include "core/progress.h"

#include <fcntl.h>
#include <string.h>

enum { SNAPSHOT_FORMAT = 1, MOST_THREADS = 1 << 16, MOST_AWAITED = 1000 };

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
    peek_field(target, &still, address, waiting);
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
        if (!starts_with(name.text, "MPI") || again.name != call.name ||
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

static json_t *describe_rank(const struct running_job *job, int number, bool listed)
{
    json_t *rank = json_pack("{si si ss sb sb}", "rank", number, "pid", 0, "state", "starting",
                             "deadlocked", false, "congested", false);
    if (number >= job->size)
        return rank;
    set_integer(rank, "pid", rank_pid(job, number));
    json_object_set_new(rank, "congested", json_boolean(job->header->mailboxes[number].congested));
    set_text(rank, "state", look_inside(job, number, rank, listed));
    return rank;
}

// The node that tells of a deadlock has marked the other nodes' ranks too.
json_t *snapshot_of_node(const struct running_job *job, bool listed)
{
    int count;
    scoped bool *is_here = ranks_of_this_node(job, &count);
    json_t *part = json_pack("{si}", "size", count);
    for (int number = 0; number < count; number++) {
        if (is_here[number])
            json_array_append_new(list_at(part, "ranks"), describe_rank(job, number, listed));
        if (number < job->size && job->header->mailboxes[number].notice.is_deadlocked)
            json_array_append_new(list_at(part, "deadlocked"), json_integer(number));
    }
    return part;
}

static json_t *rank_in(json_t *ranks, long long number)
{
    while ((long long)json_array_size(ranks) <= number)
        json_array_append_new(ranks,
                              json_pack("{sI si ss ss}", "rank", (json_int_t)json_array_size(ranks),
                                        "pid", 0, "state", "unknown", "problem", WHY_HIDDEN));
    return json_array_get(ranks, number);
}

static void join_part(json_t *ranks, const json_t *part, const char *host)
{
    rank_in(ranks, integer_at(part, "size") - 1);
    for_each_item (rank, json_object_get(part, "ranks")) {
        if (flag_at(rank_in(ranks, integer_at(rank, "rank")), "deadlocked"))
            json_object_set_new(rank, "deadlocked", json_true());
        if (host)
            set_text(rank, "host", host);
        json_array_set(ranks, integer_at(rank, "rank"), rank);
    }
    for_each_item (number, json_object_get(part, "deadlocked"))
        json_object_set_new(rank_in(ranks, json_integer_value(number)), "deadlocked", json_true());
}

json_t *ranks_of_parts(const struct running_job *job, const char *const *arguments)
{
    json_t *ranks = json_array();
    struct survey survey = survey_take(job, arguments);
    for_each_finding (finding, &survey) {
        json_auto_t *part = json_loadb((const char *)(finding + 1), finding->bytes, 0, NULL);
        join_part(ranks, part, finding->host);
    }
    survey_free(&survey);
    return ranks;
}

json_t *ranks_of_part(json_t *part)
{
    json_t *ranks = json_array();
    join_part(ranks, part, NULL);
    json_decref(part);
    return ranks;
}

json_t *snapshot_take(const struct running_job *job, bool listed)
{
    const double seconds = (double)clock_now() / SECOND;
    json_t *ranks = job_is_surveyed(job)
                        ? ranks_of_parts(job, (const char *[]){listed ? "queues" : "state", NULL})
                        : ranks_of_part(snapshot_of_node(job, listed));
    return json_pack("{si sf so}", "format", SNAPSHOT_FORMAT, "clock_seconds", seconds, "ranks",
                     ranks);
}
