// Sends letters to the services of other ranks, and keeps track of which have been carried out.
// A service answers in order, so each reply confirms all that was sent before it was asked for.
#include "rma/contact.h"

#include "base/fatal.h"
#include "common/clock.h"
#include "core/p2p.h"
#include "rma/desk.h"
#include "rma/gate.h"
#include "rma/letter.h"

#include <stdlib.h>

#define PATIENCE (50 * MILLISECOND)

// A reply that is on its way.
struct reply {
    struct request *receive; // NULL if there is none
    uint64_t confirms;       // so many letters
    int tag;
};

struct contact {
    struct contact *next;
    int rank;
    _Atomic uint64_t sent, confirmed; // letters that their senders did not wait for
    _Atomic uint64_t through_last_get;
    struct reply last_reply; // under the window's lock
};

// The acquires pair with add_contact.
static struct contact *contact_of(const struct win *win, int rank)
{
    return load_acquire(&win->targets[rank].contact);
}

#define contact_for_each(each, win) \
    for (struct contact *each = load_acquire(&(win)->contacts); (each); (each) = (each)->next)

static void add_contact(struct win *win, int rank, const struct extent *extent)
{
    struct target *target = &win->targets[rank];
    lock_acquire(&win->lock);
    if (!contact_of(win, rank)) {
        if (extent) {
            target->base = extent->base;
            target->size = extent->size;
            store_relaxed(&target->disp_unit, extent->disp_unit);
        }
        struct contact *contact = allocate_or_die(sizeof *contact);
        contact->next = load_relaxed(&win->contacts);
        contact->rank = rank;
        store_release(&win->contacts, contact);
        store_release(&target->contact, contact);
    }
    lock_release(&win->lock);
}

void contacts_free(struct win *win)
{
    for (struct contact *contact = win->contacts, *next; contact; contact = next) {
        next = contact->next;
        if (contact->last_reply.receive)
            request_abandon(contact->last_reply.receive);
        free(contact);
    }
}

static void raise_to(_Atomic uint64_t *number, uint64_t value)
{
    uint64_t now = atomic_load(number);
    while (now < value && !atomic_compare_exchange_weak(number, &now, value))
        continue;
}

static int tell(struct win *win, int rank, const struct letter *letter, int tag)
{
    TRY(letter_send(win, rank, letter, tag));
    atomic_fetch_add(&contact_of(win, rank)->sent, 1);
    return MPI_SUCCESS;
}

static int begin_asking(struct win *win, int rank, const struct letter *letter, void *answer,
                        int64_t bytes, struct reply *reply)
{
    struct contact *contact = contact_of(win, rank);
    reply->tag = desk_new_reply_tag();
    reply->confirms = contact ? atomic_load(&contact->sent) : 0;
    TRY(letter_send(win, rank, letter, reply->tag));
    return p2p_irecv(win->comm, TRAFFIC_USER, answer, bytes, predefined(MPI_BYTE), rank, reply->tag,
                     &reply->receive);
}

static int await_reply(struct contact *contact, struct reply *reply)
{
    TRY(request_wait(&reply->receive, NULL));
    if (contact)
        raise_to(&contact->confirmed, reply->confirms);
    return MPI_SUCCESS;
}

static int ask(struct win *win, int rank, const struct letter *letter, void *answer, int64_t bytes)
{
    struct reply reply;
    TRY(begin_asking(win, rank, letter, answer, bytes, &reply));
    return await_reply(contact_of(win, rank), &reply);
}

static int ask_for_extent(struct win *win, int rank, enum errand errand)
{
    struct extent extent;
    TRY(ask(win, rank, &(struct letter){errand}, &extent, sizeof extent));
    add_contact(win, rank, rank == win->comm->rank ? NULL : &extent);
    return MPI_SUCCESS;
}

int contact_approach(struct win *win, int rank)
{
    if (contact_of(win, rank))
        return MPI_SUCCESS;
    if (win->is_spread && rank != win->comm->rank)
        return ask_for_extent(win, rank, ERRAND_DESCRIBE);
    add_contact(win, rank, NULL);
    return MPI_SUCCESS;
}

int contact_lock(struct win *win, int rank, enum lock_mode mode)
{
    return ask_for_extent(win, rank, mode == MODE_SHARED ? ERRAND_LOCK_SHARED : ERRAND_LOCK_ALONE);
}

int contact_unlock(struct win *win, int rank)
{
    return tell(win, rank, &(struct letter){ERRAND_UNLOCK}, 0);
}

struct patience {
    const struct request *grant;
    int64_t end;
};

static bool is_granted_or_overdue(void *argument)
{
    const struct patience *patience = argument;
    return request_is_complete(patience->grant) || clock_now() > patience->end;
}

// Whoever holds the gate may be waiting for us, while we wait behind a rank that wants the other
// mode. So in the end we go first. To do so at once would starve that rank.
int contact_enter_gate(struct win *win, enum lock_mode mode)
{
    const int own = win->comm->rank;
    struct reply reply;
    TRY(contact_approach(win, own));
    TRY(begin_asking(win, own, &(struct letter){errand_in_mode(ERRAND_ENTER_ALONE, mode)}, NULL, 0,
                     &reply));
    struct patience patience = {reply.receive, clock_now() + PATIENCE};
    wait_until(&(struct wait){.is_over = is_granted_or_overdue,
                              .argument = &patience,
                              .comm = win->comm,
                              .peer = MPI_ANY_SOURCE,
                              .tag = MPI_ANY_TAG});
    const struct letter hurry = {errand_in_mode(ERRAND_HURRY_ALONE, mode)};
    const int error =
        request_is_complete(reply.receive) ? MPI_SUCCESS : letter_send(win, own, &hurry, reply.tag);
    TRY(await_reply(contact_of(win, own), &reply));
    return error;
}

int contact_leave_gate(struct win *win)
{
    return tell(win, win->comm->rank, &(struct letter){ERRAND_LEAVE}, 0);
}

static struct reply exchange_last_reply(struct win *win, struct contact *contact,
                                        struct reply reply)
{
    lock_acquire(&win->lock);
    const struct reply before = contact->last_reply;
    contact->last_reply = reply;
    lock_release(&win->lock);
    return before;
}

// Only the last reply is kept, since it stands for those before.
static int ask_without_waiting(struct win *win, int rank, const struct letter *letter, void *old)
{
    struct contact *contact = contact_of(win, rank);
    struct reply reply;
    TRY(begin_asking(win, rank, letter, old, old ? letter->batch->bytes : 0, &reply));
    const uint64_t before = atomic_fetch_add(&contact->sent, 1);
    reply.confirms += before == reply.confirms; // itself, unless another thread came between
    if (old)
        raise_to(&contact->through_last_get, before + 1);
    struct request *earlier = exchange_last_reply(win, contact, reply).receive;
    return earlier ? request_abandon(earlier) : MPI_SUCCESS;
}

// The first since a flush is likely to be the only one, and then the next flush needs no letter.
static int change(struct win *win, int rank, const struct batch *batch, const struct span *operand)
{
    const struct contact *contact = contact_of(win, rank);
    const struct letter letter = {ERRAND_CHANGE, batch, *operand};
    return atomic_load(&contact->confirmed) == atomic_load(&contact->sent)
               ? ask_without_waiting(win, rank, &letter, NULL)
               : tell(win, rank, &letter, 0);
}

// A positive tag could be that of a reply which the target awaits from us.
static int put_run(struct win *win, int rank, const struct batch *batch, const void *data)
{
    const int tag = -desk_new_reply_tag();
    TRY(tell(win, rank, &(struct letter){ERRAND_PUT_RUN, batch}, tag));
    return p2p_send(win->comm, TRAFFIC_USER, data, batch->bytes, predefined(MPI_BYTE), rank, tag);
}

int contact_send(struct win *win, int rank, const struct batch *batch, const struct span *operand,
                 void *old, bool may_be_late)
{
    const bool is_run = batch->bytes > BATCH_BYTES;
    if (!old)
        return is_run ? put_run(win, rank, batch, operand->base)
                      : change(win, rank, batch, operand);
    const struct letter letter = {is_run ? ERRAND_GET_RUN : ERRAND_FETCH, batch, *operand};
    return may_be_late ? ask_without_waiting(win, rank, &letter, old)
                       : ask(win, rank, &letter, old, batch->bytes);
}

int contact_find_gap(struct win *win, int rank, const struct batch *batch, int64_t *gap)
{
    return ask(win, rank, &(struct letter){ERRAND_CHECK, batch}, gap, sizeof *gap);
}

// Sets `reply` to one that confirms what is due, if anything is.
static int begin_confirming(struct win *win, struct contact *contact, bool at_target,
                            struct reply *reply)
{
    const uint64_t due = atomic_load(at_target ? &contact->sent : &contact->through_last_get);
    *reply = (struct reply){0};
    if (atomic_load(&contact->confirmed) >= due)
        return MPI_SUCCESS;
    *reply = exchange_last_reply(win, contact, *reply);
    if (reply->confirms >= due)
        return MPI_SUCCESS;
    if (reply->receive)
        request_abandon(reply->receive);
    return begin_asking(win, contact->rank, &(struct letter){ERRAND_CHANGE}, NULL, 0, reply);
}

int contact_confirm(struct win *win, int rank, bool at_target)
{
    struct contact *contact = contact_of(win, rank);
    if (!contact)
        return MPI_SUCCESS;
    struct reply reply;
    TRY(begin_confirming(win, contact, at_target, &reply));
    return await_reply(contact, &reply);
}

// Asks many before it waits for any.
int contacts_confirm(struct win *win, bool at_target)
{
    enum { AT_ONCE = 64 };
    struct contact *asked[AT_ONCE];
    struct reply replies[AT_ONCE];
    int count = 0;
    contact_for_each (contact, win) {
        TRY(begin_confirming(win, contact, at_target, &replies[count]));
        asked[count] = contact;
        count += replies[count].receive != NULL;
        if (count == AT_ONCE || !contact->next)
            for (; count; count--)
                TRY(await_reply(asked[count - 1], &replies[count - 1]));
    }
    return MPI_SUCCESS;
}
