// Sends accesses to their targets as active messages, and tracks which of them are complete.
// A target handles messages in order, so a reply confirms all that were sent before its request.
#include "rma/origin.h"

#include "base/fatal.h"
#include "rma/protocol.h"

#include <assert.h>
#include <stdlib.h>

struct reply {
    struct request *receive; // NULL if there is none
    uint64_t confirms;       // the value that `confirmed` reaches when the reply arrives
};

// What this rank has sent to one target. The counts omit messages whose reply was awaited at once.
struct origin_state {
    struct origin_state *next;
    int rank;
    _Atomic uint64_t sent, confirmed;
    _Atomic uint64_t sent_at_last_get; // a local flush needs only so many to be confirmed
    struct reply last_reply;           // guarded by the window's lock
};

// The acquire pairs with add_state.
static struct origin_state *state_for(const struct win *win, int rank)
{
    return load_acquire(&win->targets[rank].origin_state);
}

// `memory` is NULL if targets[rank] is filled in already.
static void add_state(struct win *win, int rank, const struct target_memory *memory)
{
    struct target *target = &win->targets[rank];
    lock_acquire(&win->lock);
    if (!state_for(win, rank)) {
        if (memory) {
            target->base = memory->base;
            target->size = memory->size;
            store_relaxed(&target->disp_unit, memory->disp_unit);
        }
        struct origin_state *state = allocate_or_die(sizeof *state);
        state->next = load_relaxed(&win->origin_states);
        state->rank = rank;
        store_release(&win->origin_states, state);
        store_release(&target->origin_state, state);
    }
    lock_release(&win->lock);
}

void origin_free_all(struct win *win)
{
    for (struct origin_state *state = win->origin_states, *next; state; state = next) {
        next = state->next;
        if (state->last_reply.receive)
            request_abandon(state->last_reply.receive);
        free(state);
    }
}

static void raise_to(_Atomic uint64_t *number, uint64_t value)
{
    uint64_t now = atomic_load(number);
    while (now < value && !atomic_compare_exchange_weak(number, &now, value))
        continue;
}

// Returns a message whose header is `request`, which is filled in from the batch.
static struct am_message encode_batch(enum rma_handler handler, const struct batch *batch,
                                      struct rma_request *request)
{
    request->update = update_pack(&batch->update);
    request->run_count = batch->run_count;
    memset(request->compare, 0, sizeof request->compare);
    if (batch->update.compare) {
        assert(batch->bytes <= (int64_t)sizeof request->compare);
        memcpy(request->compare, batch->update.compare, batch->bytes);
    }
    memcpy(request->runs, batch->runs, batch->run_count * sizeof *batch->runs);
    return (struct am_message){handler, request, rma_request_bytes(batch->run_count)};
}

// Sends a message with no reply. A later flush confirms it.
static int send_unconfirmed(struct win *win, int rank, const struct am_message *message)
{
    TRY(am_send(win->comm, rank, message));
    atomic_fetch_add(&state_for(win, rank)->sent, 1);
    return MPI_SUCCESS;
}

static int start_request(struct win *win, int rank, const struct am_message *message, void *data,
                         int64_t bytes, struct reply *reply)
{
    const struct origin_state *state = state_for(win, rank);
    *reply = (struct reply){.confirms = state ? atomic_load(&state->sent) : 0};
    return am_irequest(win->comm, rank, message, data, bytes, &reply->receive);
}

static int await_reply(struct origin_state *state, struct reply *reply)
{
    TRY(request_wait(&reply->receive, NULL));
    if (state)
        raise_to(&state->confirmed, reply->confirms);
    return MPI_SUCCESS;
}

static int round_trip(struct win *win, int rank, const struct am_message *message, void *data,
                      int64_t bytes)
{
    struct reply reply;
    TRY(start_request(win, rank, message, data, bytes, &reply));
    return await_reply(state_for(win, rank), &reply);
}

// For the messages whose reply is a struct target_memory.
static int learn_memory(struct win *win, int rank, const struct am_message *message)
{
    struct target_memory memory;
    TRY(round_trip(win, rank, message, &memory, sizeof memory));
    add_state(win, rank, rank == win->comm->rank ? NULL : &memory);
    return MPI_SUCCESS;
}

int origin_connect(struct win *win, int rank)
{
    if (state_for(win, rank))
        return MPI_SUCCESS;
    if (win->spans_hosts && rank != win->comm->rank)
        return learn_memory(win, rank, &(struct am_message){RMA_DESCRIBE});
    add_state(win, rank, NULL);
    return MPI_SUCCESS;
}

int origin_lock(struct win *win, int rank, enum lock_mode mode)
{
    return learn_memory(win, rank, &(struct am_message){RMA_LOCK, &mode, sizeof mode});
}

int origin_unlock(struct win *win, int rank)
{
    return send_unconfirmed(win, rank, &(struct am_message){RMA_UNLOCK});
}

static struct reply exchange_last_reply(struct win *win, struct origin_state *state,
                                        struct reply reply)
{
    lock_acquire(&win->lock);
    const struct reply before = state->last_reply;
    state->last_reply = reply;
    lock_release(&win->lock);
    return before;
}

// Sends a request and leaves its reply for the next flush to wait for. Only the last reply is
// tracked, since its arrival implies that of the earlier ones.
static int request_deferred(struct win *win, int rank, const struct am_message *message, void *old,
                            int64_t bytes)
{
    struct origin_state *state = state_for(win, rank);
    struct reply reply;
    TRY(start_request(win, rank, message, old, bytes, &reply));
    const uint64_t before = atomic_fetch_add(&state->sent, 1);
    // The reply confirms its own request too, unless another thread sent something in between.
    reply.confirms += before == reply.confirms;
    if (old)
        raise_to(&state->sent_at_last_get, before + 1);
    struct request *earlier = exchange_last_reply(win, state, reply).receive;
    return earlier ? request_abandon(earlier) : MPI_SUCCESS;
}

int origin_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                void *old, bool may_defer)
{
    const bool is_long = batch->bytes > BATCH_BYTES;
    assert(!is_long || (batch->run_count == 1 && !batch->update.element));
    const enum rma_handler handler =
        old ? (is_long ? RMA_GET_LONG : RMA_FETCH) : (is_long ? RMA_PUT_LONG : RMA_UPDATE);
    struct rma_request request;
    struct am_message message = encode_batch(handler, batch, &request);
    message.payload = *operand;
    message.flags = handler == RMA_PUT_LONG ? AM_LONG : 0;
    if (old)
        return (may_defer ? request_deferred : round_trip)(win, rank, &message, old, batch->bytes);
    // The first update after a flush is often the only one. It asks for a reply, so that the next
    // flush needs no message of its own.
    const struct origin_state *state = state_for(win, rank);
    if (!is_long && atomic_load(&state->confirmed) == atomic_load(&state->sent))
        return request_deferred(win, rank, &message, NULL, 0);
    return send_unconfirmed(win, rank, &message);
}

int origin_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap)
{
    struct rma_request request;
    const struct am_message message = encode_batch(RMA_FIND_GAP, batch, &request);
    return round_trip(win, rank, &message, gap, sizeof *gap);
}

// Sets `reply` to the one that the flush must wait for. It is empty if all is confirmed already.
static int start_flush(struct win *win, struct origin_state *state, bool at_target,
                       struct reply *reply)
{
    const uint64_t due = atomic_load(at_target ? &state->sent : &state->sent_at_last_get);
    *reply = (struct reply){0};
    if (atomic_load(&state->confirmed) >= due)
        return MPI_SUCCESS;
    *reply = exchange_last_reply(win, state, *reply);
    if (reply->confirms >= due)
        return MPI_SUCCESS;
    if (reply->receive)
        request_abandon(reply->receive);
    return start_request(win, state->rank, &(struct am_message){RMA_FLUSH}, NULL, 0, reply);
}

int origin_flush(struct win *win, int rank, bool at_target)
{
    struct origin_state *state = state_for(win, rank);
    if (!state)
        return MPI_SUCCESS;
    struct reply reply;
    TRY(start_flush(win, state, at_target, &reply));
    return await_reply(state, &reply);
}

// Sends to many targets before it waits for any. If one fails, the others are still flushed.
int origin_flush_all(struct win *win, bool at_target)
{
    enum { AT_ONCE = 64 };
    struct origin_state *flushing[AT_ONCE];
    struct reply replies[AT_ONCE];
    int count = 0, error = MPI_SUCCESS;
    // The acquire pairs with add_state.
    for (struct origin_state *each = load_acquire(&win->origin_states); each; each = each->next) {
        const int start_error = start_flush(win, each, at_target, &replies[count]);
        error = start_error ? start_error : error;
        flushing[count] = each;
        count += !start_error && replies[count].receive;
        if (count < AT_ONCE && each->next)
            continue;
        for (; count; count--) {
            const int wait_error = await_reply(flushing[count - 1], &replies[count - 1]);
            error = wait_error ? wait_error : error;
        }
    }
    return error;
}
