// Times the program's calls, and tells waiting from working.
#include "observe/recorder.h"

// About 20 microseconds. A shorter wait is the time that messages take, and nobody's fault.
enum { LONG_WAIT = 50000 };

static always_inline void push_frame(struct recorder *recorder, const char *name,
                                     const void *caller)
{
    struct frame *frame = recorder->frame = &recorder->frames[recorder->depth - 1];
    frame->site = site_for(recorder, name, caller);
    frame->is_counted = !is_paused();
    frame->has_facts = false;
    frame->cause = CAUSE_OTHER;
    if (unlikely(!frame->is_counted))
        return;
    frame->site->calls++;
    frame->waited_before = load_relaxed(recorder->waited);
    frame->start = ticks_now();
    if (likely(recorder->depth == 1)) {
        recorder->journal->open_site = frame->site->number;
        recorder->journal->open_since = frame->start;
    }
    if (is_tracing)
        trace_add(recorder, (struct trace_event){.kind = TRACE_ENTER,
                                                 .time = frame->start,
                                                 .number = frame->site->number});
}

void observe_enter(struct thread *thread, const char *name, const void *caller)
{
    struct recorder *recorder = likely(thread->recorder) ? thread->recorder : recorder_create();
    thread->work_after_call = true;
    if (likely(++recorder->depth <= MOST_FRAMES))
        push_frame(recorder, name, caller);
}

static struct frame *own_frame(const struct recorder *recorder)
{
    return recorder && recorder->depth <= MOST_FRAMES ? recorder->frame : NULL;
}

void observe_facts(const struct facts *facts)
{
    struct frame *frame = own_frame(thread_current->recorder);
    if (unlikely(!frame))
        return;
    if (facts->role == ROLE_ACCESS && frame->is_counted) {
        const struct facts_of_data *data = facts->send.type ? &facts->send : &facts->receive;
        frame->site->bytes += data->type ? data->count * data->type->size : 0;
    }
    frame->has_facts = true;
    if (likely(!is_checking)) { // no more is needed, and copying it all takes time
        frame->facts.role = facts->role;
        frame->facts.new_request = facts->new_request;
        frame->facts.new_comm = facts->new_comm;
        return;
    }
    frame->facts = *facts;
    if (facts->role == ROLE_COLLECTIVE)
        check_collective(frame);
}

const struct facts *observed_facts(const struct thread *thread)
{
    const struct frame *frame = own_frame(thread->recorder);
    return frame && frame->has_facts ? &frame->facts : NULL;
}

// Sends that complete at once share one request, whose leak would go unseen.
struct request *observe_new_request(struct request *request)
{
    static const struct request_type finished_send_type = {.name = "a send"};
    if (request == request_already_done) {
        request = request_create(&finished_send_type, NULL);
        if (!request)
            return request_already_done;
        store_relaxed(&request->flags, REQUEST_COMPLETE);
    }
    const struct frame *frame = thread_current->recorder->frame;
    request->made_at = frame->site;
    if (unlikely(is_checking) && request->persistent && request->type->is_transfer)
        check_persistent(request, frame);
    return request;
}

void observe_new_comm(struct comm *comm)
{
    comm->made_at = thread_current->recorder->frame->site;
    comm->made_at->makes_comms = true;
}

static never_inline void blame(struct recorder *recorder, const struct frame *frame, int64_t waited)
{
    // Whatever messages happened to end in a collective were not what held it up.
    const bool is_for_message = !frame->has_facts || frame->facts.role == ROLE_MESSAGE;
    const enum cause cause = is_for_message ? frame->cause : CAUSE_OTHER;
    frame->site->long_waits[cause] += waited;
    if (cause != CAUSE_OTHER)
        peer_for(recorder, frame->process)->long_waits[cause] += waited;
}

static always_inline void account(struct recorder *recorder, const struct frame *frame)
{
    const int64_t end = ticks_now(), time = max64(end - frame->start, 0);
    const int64_t waited =
        min64((int64_t)load_relaxed(recorder->waited) - frame->waited_before, time);
    frame->site->time += time;
    frame->site->waited += waited;
    if (unlikely(waited > LONG_WAIT))
        blame(recorder, frame, waited);
    if (likely(recorder->depth == 1)) {
        recorder->journal->open_since = 0;
        recorder->journal->time_in_calls += time;
    }
    if (is_tracing)
        trace_add(recorder,
                  (struct trace_event){.kind = TRACE_LEAVE, .time = end, .amount = waited});
}

void observe_leave(struct thread *thread)
{
    struct recorder *recorder = thread->recorder;
    if (unlikely(!recorder || !recorder->depth)) // the call began before the recording
        return;
    if (likely(recorder->depth <= MOST_FRAMES)) {
        if (likely(recorder->frame->is_counted))
            account(recorder, recorder->frame);
        recorder->frame = recorder->depth > 1 ? recorder->frame - 1 : NULL;
    }
    recorder->depth--;
}
