// Pairs the sends in a job's trace with their receives, and replays each thread for a writer.
#include "trace.h"

#include "image/table.h"

#include <err.h>
#include <string.h>

enum { DEEPEST = 64 };

// The send or the receive of a message. Both know its ranks, its channel and its position in the
// sender's stream. The position wraps round, but only after far more messages than a trace holds.
struct message_end {
    int from, to;
    uint32_t channel, position;
    uint32_t is_receive;
};

static struct message_end end_of(const struct thread_record *thread,
                                 const struct trace_event *event)
{
    const bool is_receive = event->kind == TRACE_RECEIVE;
    const struct trace_message *message = (const struct trace_message *)event;
    return (struct message_end){
        .from = is_receive ? message->peer : thread->rank,
        .to = is_receive ? thread->rank : message->peer,
        .channel = event->number < thread->comm_count ? thread->comms[event->number]->channel : 0,
        .position = message->position,
        .is_receive = is_receive};
}

static int by_message(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct message_end));
}

static const struct message_end *other_end(const struct trace *trace, struct message_end end)
{
    end.is_receive = !end.is_receive;
    return bsearch(&end, trace->ends, trace->end_count, sizeof end, by_message);
}

static void list_ends(struct trace *trace)
{
    TABLE_OF(struct message_end) ends = {allocate(1, sizeof *ends.items), 0, 1};
    for_each_thread (thread, trace->recording) {
        trace->events_lost += thread->journal->events_lost;
        struct walk walk = {thread->node, .next = thread->journal->events};
        for (const struct trace_event *event; (event = next_event(&walk));)
            if (is_message(event))
                *table_add(ends, 1) = end_of(thread, event);
    }
    trace->ends = ends.items;
    trace->end_count = ends.count;
    qsort(trace->ends, trace->end_count, sizeof *trace->ends, by_message);
    for (size_t i = 0; i < trace->end_count; i++)
        trace->unpaired += !other_end(trace, trace->ends[i]);
}

struct replay {
    const struct trace *trace;
    const struct thread_record *thread;
    void (*emit)(void *writer, const struct step *step);
    void *writer;
    int64_t time;
    const struct site *calls[DEEPEST];
    int depth;
    const struct trace_event *open_event; // the TRACE_ENTER that only messages have followed

    // Messages received in the current call, which are emitted as the call ends.
    TABLE_OF(struct step) arrivals;
};

// Takes a time on the common clock.
static void move_to(struct replay *replay, int64_t time)
{
    replay->time = max64(replay->time, time - replay->trace->recording->begun);
}

static void emit(const struct replay *replay, struct step step)
{
    const struct trace *trace = replay->trace;
    step.node = trace->recording->locations[replay->thread->rank].node;
    step.time = replay->time + (trace->delays ? trace->delays[step.node] : 0);
    replay->emit(replay->writer, &step);
}

static void leave(struct replay *replay, int64_t waited)
{
    table_for_each (arrival, replay->arrivals)
        emit(replay, *arrival);
    replay->arrivals.count = 0;
    emit(replay,
         (struct step){.kind = TRACE_LEAVE,
                       .site = replay->calls[--replay->depth],
                       .nanoseconds = (int64_t)(seconds_of(replay->thread, waited) * SECOND)});
}

static void replay_message(struct replay *replay, const struct trace_event *event)
{
    const struct message_end end = end_of(replay->thread, event);
    const struct message_end *other = other_end(replay->trace, end);
    if (!other || event->number >= replay->thread->comm_count)
        return;
    // The send sorts just before its receive.
    const struct step step = {.kind = event->kind,
                              .message = other - replay->trace->ends - !end.is_receive,
                              .peer = end.is_receive ? end.from : end.to,
                              .tag = event->tag,
                              .bytes = event->bytes,
                              .comm = replay->thread->comms[event->number]};
    if (end.is_receive && replay->depth)
        *table_add(replay->arrivals, 1) = step;
    else
        emit(replay, step);
}

// A call whose TRACE_ENTER has a duration has no TRACE_LEAVE. The duration is read only now, since
// a running job may have filled it in after the call was entered.
static void leave_after_duration(struct replay *replay)
{
    const struct trace_event *enter = replay->open_event;
    replay->open_event = NULL;
    if (!enter || !enter->duration)
        return;
    move_to(replay, common_time(replay->thread->node, enter->time + enter->duration));
    leave(replay, 0);
}

static void replay_event(struct replay *replay, const struct trace_event *event)
{
    if (is_message(event)) {
        replay_message(replay, event);
        return;
    }
    leave_after_duration(replay);
    const int64_t before = replay->time;
    move_to(replay, common_time(replay->thread->node, event->time));
    if (event->kind == TRACE_ENTER && replay->depth < DEEPEST &&
        event->number < replay->thread->site_count) {
        const struct site *site = replay->calls[replay->depth++] =
            replay->thread->sites[event->number];
        emit(replay, (struct step){.kind = TRACE_ENTER, .site = site});
        replay->open_event = event;
    } else if (event->kind == TRACE_LEAVE && replay->depth) {
        leave(replay, (int64_t)event->amount);
    } else if (event->kind == TRACE_LOCK_WAIT) {
        emit(replay,
             (struct step){.kind = TRACE_LOCK_WAIT,
                           .lock = lock_class_name(event->number),
                           .nanoseconds = min64((int64_t)event->amount, replay->time - before)});
    }
}

void trace_replay(const struct trace *trace, const struct thread_record *thread,
                  void (*emit_step)(void *writer, const struct step *step), void *writer)
{
    struct replay replay = {.trace = trace, .thread = thread, .emit = emit_step, .writer = writer};
    struct walk walk = {thread->node, .next = thread->journal->events};
    for (const struct trace_event *event; (event = next_event(&walk));)
        replay_event(&replay, event);
    leave_after_duration(&replay);
    if (replay.depth)
        move_to(&replay, end_of_rank(trace->recording, thread->rank));
    while (replay.depth)
        leave(&replay, 0);
    free(replay.arrivals.items);
}

bool trace_write(const struct recording *recording, const char *path)
{
    struct trace trace = {.recording = recording};
    list_ends(&trace);
    if (recording->node_count > 1 && !(trace.delays = trace_order_nodes(&trace)))
        warnx("the hosts' clocks have drifted unevenly; in the trace, some messages arrive before "
              "they are sent");
    const bool is_written = (has_ending(path, ".otf2") ? write_otf2 : write_perfetto)(&trace, path);
    if (trace.events_lost)
        warnx("the trace is cut short: %lld later events were lost; raise LUCID_TRACE_LIMIT, or "
              "record less with MPI_Pcontrol",
              trace.events_lost);
    if (trace.unpaired)
        warnx("the trace leaves out %lld sends or receives whose other end it does not have",
              trace.unpaired);
    free(trace.ends);
    free(trace.delays);
    return is_written;
}
