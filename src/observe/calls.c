// Times the program's calls, and tells waiting from working.
#include "observe/recorder.h"

// About 20 microseconds. A shorter wait is the time that messages take, and nobody's fault.
enum { LONG_WAIT = 50000 };

static always_inline void begin_timing(struct recorder *recorder, struct frame *frame)
{
    frame->site->calls++;
    frame->waited_before = load_relaxed(recorder->waited);
    frame->start = ticks_now();
    if (likely(frame == recorder->frames)) {
        recorder->journal->open_site = frame->site->number;
        recorder->journal->open_since = frame->start;
    }
}

static always_inline struct frame *push_frame(struct recorder *recorder, struct site *site)
{
    struct frame *frame = recorder->frame = &recorder->frames[recorder->depth++];
    frame->site = site;
    frame->is_counted = !is_paused();
    frame->role = ROLE_OTHER;
    frame->cause = CAUSE_OTHER;
    return frame;
}

static never_inline struct thread *enter_any(struct thread *thread, const char *name,
                                             const void *caller)
{
    struct recorder *recorder = own_recorder();
    if (recorder->depth >= MOST_FRAMES) {
        recorder->depth++;
        return thread;
    }
    struct frame *frame = push_frame(recorder, site_for(recorder, name, caller));
    if (!frame->is_counted)
        return thread;
    begin_timing(recorder, frame);
    if (is_tracing)
        trace_add(recorder, (struct trace_event){.kind = TRACE_ENTER,
                                                 .time = frame->start,
                                                 .number = frame->site->number});
    return thread;
}

// The usual case calls nothing, and so saves no registers.
struct thread *observe_enter(struct thread *thread, const char *name, const void *caller)
{
    struct recorder *recorder = thread->recorder;
    thread->work_after_call |= WORK_OBSERVE;
    if (unlikely(!recorder || recorder->depth || is_tracing || !ticks_are_cycles || is_paused()))
        return enter_any(thread, name, caller);
    struct site *site = known_slot(recorder, (uintptr_t)caller, (uintptr_t)name)->value;
    if (unlikely(!site))
        return enter_any(thread, name, caller);
    struct frame *frame = push_frame(recorder, site);
    frame->is_counted = true;
    begin_timing(recorder, frame);
    return thread;
}

static struct frame *own_frame(const struct recorder *recorder)
{
    return recorder && recorder->depth <= MOST_FRAMES ? recorder->frame : NULL;
}

bool observe_role(enum call_role role)
{
    struct frame *frame = own_frame(thread_current->recorder);
    if (unlikely(!frame))
        return false;
    frame->role = role;
    return is_checking || role == ROLE_ACCESS;
}

void observe_facts(const struct facts *facts)
{
    struct frame *frame = thread_current->recorder->frame;
    const struct facts_of_data *data = facts->send.type ? &facts->send : &facts->receive;
    if (frame->role == ROLE_ACCESS && frame->is_counted && data->type)
        frame->site->bytes += data->count * data->type->size;
    if (!is_checking)
        return;
    frame->facts = *facts;
    if (frame->role == ROLE_COLLECTIVE)
        check_collective(frame);
}

// Sends that complete at once share one request, whose leak would go unseen.
struct request *observe_new_request(struct request *request)
{
    static const struct request_type finished_send_type = {.name = "a send"};
    const struct frame *frame = own_frame(thread_current->recorder);
    if (unlikely(!frame || !request))
        return request;
    if (request == request_already_done) {
        request = request_create(&finished_send_type, NULL);
        if (!request)
            return request_already_done;
        store_relaxed(&request->flags, REQUEST_COMPLETE);
    }
    request->made_at = frame->site;
    if (unlikely(is_checking) && request->persistent && request->type->is_transfer)
        check_persistent(request, frame);
    return request;
}

struct comm *observe_new_comm(struct comm *comm)
{
    const struct frame *frame = own_frame(thread_current->recorder);
    if (frame && comm) {
        comm->made_at = frame->site;
        frame->site->makes_comms = true;
    }
    return comm;
}

static never_inline void blame(struct recorder *recorder, const struct frame *frame, int64_t waited)
{
    // Whatever messages happened to end in a collective were not what held it up.
    const bool is_for_message = frame->role == ROLE_OTHER || frame->role == ROLE_MESSAGE;
    const enum cause cause = is_for_message ? frame->cause : CAUSE_OTHER;
    frame->site->long_waits[cause] += waited;
    if (cause != CAUSE_OTHER)
        peer_for(recorder, frame->process)->long_waits[cause] += waited;
}

// Returns when the call ended.
static always_inline int64_t end_timing(struct recorder *recorder, const struct frame *frame,
                                        int64_t waited)
{
    const int64_t end = ticks_now(), time = max64(end - frame->start, waited);
    frame->site->time += time;
    frame->site->waited += waited;
    if (likely(frame == recorder->frames)) {
        recorder->journal->open_since = 0;
        recorder->journal->time_in_calls += time;
    }
    return end;
}

static int64_t waited_in(const struct recorder *recorder, const struct frame *frame)
{
    return (int64_t)load_relaxed(recorder->waited) - frame->waited_before;
}

static never_inline int leave_any(struct recorder *recorder)
{
    // A call may have begun before the recording.
    if (!recorder || !recorder->depth || recorder->depth-- > MOST_FRAMES)
        return MPI_SUCCESS;
    struct frame *frame = recorder->frame;
    if (frame->is_counted) {
        const int64_t waited = waited_in(recorder, frame),
                      end = end_timing(recorder, frame, waited);
        if (waited > LONG_WAIT)
            blame(recorder, frame, waited);
        if (is_tracing)
            trace_add(recorder, (struct trace_event){
                                    .kind = TRACE_LEAVE, .time = end, .amount = (float)waited});
    }
    recorder->frame = recorder->depth ? frame - 1 : NULL;
    return MPI_SUCCESS;
}

int observe_leave(struct thread *thread)
{
    struct recorder *recorder = thread->recorder;
    if (unlikely(!recorder || recorder->depth != 1 || is_tracing || !ticks_are_cycles))
        return leave_any(recorder);
    const struct frame *frame = recorder->frames;
    const int64_t waited = waited_in(recorder, frame);
    if (unlikely(!frame->is_counted || waited > LONG_WAIT))
        return leave_any(recorder);
    end_timing(recorder, frame, waited);
    recorder->depth = 0;
    recorder->frame = NULL;
    return MPI_SUCCESS;
}
