// Sessions and handles of performance variables.
//
// A handle's state for one value is a single atomic word, so reading, writing, starting, stopping
// and resetting take no lock, and are safe in signal handlers. The low bit says whether the handle
// is started. The rest is the value, or for a started counter, what to subtract from its total.
#include "pvar.h"

#include "mpit/tool_api.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { RUNNING = 1 };

// The words of an unused watermark, which no level can move.
#define IDLE_HIGH (UINT64_MAX - 1)
#define IDLE_LOW 0

struct element {
    _Atomic uint64_t word;
    uint64_t last_raw; // the raw value when the communicator was freed
};

// The handle's `owner` is its session. Its atomics are sequentially consistent, so a thread that
// increments `users` either sees that the handle was unbound, or is waited for by unbind.
struct pvar_handle {
    struct handle handle;
    _Atomic int users;
    _Atomic bool untouched; // a watermark that will take its starting value when it is started
    const struct pvar *pvar;
    void *_Atomic comm;
    struct mark *_Atomic mark; // holds a watermark's word
    int count;
    struct element *elements;
};

static struct handle_list sessions, handles;

static bool is_high(const struct pvar_handle *handle)
{
    return handle->pvar->class == MPI_T_PVAR_CLASS_HIGHWATERMARK;
}

static _Atomic uint64_t *word_of(struct pvar_handle *handle, int element)
{
    struct mark *mark = atomic_load(&handle->mark);
    return !mark ? &handle->elements[element].word : is_high(handle) ? &mark->high : &mark->low;
}

static uint64_t raw_of(struct pvar_handle *handle, int element)
{
    void *comm = atomic_load(&handle->comm);
    if (!comm && handle->pvar->shape != SHAPE_ONE)
        return handle->elements[element].last_raw;
    return pvar_raw(handle->pvar, comm, element);
}

enum change { KEEP, START, STOP, RESET, WRITE };

// Changes one element of the handle, and returns its value from before the change.
static uint64_t apply(struct pvar_handle *handle, int element, enum change change, uint64_t written)
{
    const bool is_watermark = pvar_is_watermark(handle->pvar);
    _Atomic uint64_t *place = word_of(handle, element);
    uint64_t word = atomic_load(place), value, next;
    do {
        const uint64_t raw = raw_of(handle, element);
        const bool ran = word & RUNNING, runs = change == START || (ran && change != STOP);
        value = ran && !is_watermark ? (2 * raw - (word - RUNNING)) / 2 : word / 2;
        uint64_t after = change == WRITE   ? written
                         : change != RESET ? value
                         : is_watermark    ? raw
                                           : 0;
        if (is_watermark && runs && is_high(handle) == (raw > after))
            after = raw;
        next = 2 * (runs && !is_watermark ? raw - after : after) + runs;
    } while (change != KEEP && !atomic_compare_exchange_weak(place, &word, next));
    struct mark *mark = atomic_load(&handle->mark);
    if (mark && change != KEEP)
        gauge_reset_bounds(mark->gauge);
    return value;
}

static double units_per_one(enum scale scale)
{
    return scale == SCALE_TICKS         ? (double)ticks_per_second
           : scale == SCALE_NANOSECONDS ? SECOND
                                        : 1e6;
}

static void output_value(const struct pvar *pvar, uint64_t value, char *buffer, int element)
{
    if (pvar->states)
        memcpy(buffer + element * sizeof(int), &(int){(int)value}, sizeof(int));
    else if (pvar->scale)
        memcpy(buffer + element * sizeof(double),
               &(double){(double)value / units_per_one(pvar->scale)}, sizeof(double));
    else
        memcpy(buffer + element * sizeof value, &value, sizeof value);
}

// Converts a value that a tool writes. The result is negative if it is out of range.
static int64_t input_value(const struct pvar *pvar, const char *buffer, int element)
{
    union {
        int64_t whole;
        double real;
    } given;
    memcpy(&given, buffer + element * sizeof given, sizeof given);
    if (!pvar->scale)
        return given.whole;
    const double units = given.real * units_per_one(pvar->scale);
    return units >= 0 && units < 0x1p61 ? (int64_t)(2 * units + 1) / 2 : -1;
}

struct pvar_operation {
    enum change change;
    void *out;
    const void *in;
};

static int perform(struct pvar_handle *handle, const struct pvar_operation *operation)
{
    const struct pvar *pvar = handle->pvar;
    const enum change change = operation->change;
    const bool has_history = pvar_has_history(pvar);
    REQUIRE(has_history || (change != START && change != STOP), PVAR_NO_STARTSTOP);
    REQUIRE(has_history || change != RESET || !operation->out, PVAR_NO_ATOMIC);
    REQUIRE(has_history || change == KEEP, PVAR_NO_WRITE);
    for (int i = 0; operation->in && i < handle->count; i++)
        REQUIRE(input_value(pvar, operation->in, i) >= 0, INVALID);
    if (change != KEEP && change != STOP && atomic_exchange(&handle->untouched, false))
        apply(handle, 0, RESET, 0);
    for (int i = 0; i < handle->count; i++) {
        const uint64_t written = operation->in ? input_value(pvar, operation->in, i) : 0;
        const uint64_t value = has_history ? apply(handle, i, change, written) : raw_of(handle, i);
        if (operation->out)
            output_value(pvar, value, operation->out, i);
    }
    return MPI_SUCCESS;
}

static int perform_if_owned(const void *session, struct pvar_handle *handle,
                            const struct pvar_operation *operation)
{
    atomic_fetch_add(&handle->users, 1);
    const int error = atomic_load(&handle->handle.owner) == session ? perform(handle, operation)
                                                                    : MPI_T_ERR_INVALID_HANDLE;
    atomic_fetch_sub(&handle->users, 1);
    return error;
}

static int operate_on_handle(MPI_T_pvar_session session, MPI_T_pvar_handle given,
                             struct pvar_operation operation)
{
    REQUIRE_STARTED();
    REQUIRE(handle_check(session, &sessions), INVALID_SESSION);
    struct pvar_handle *handle = handle_check(given, &handles);
    REQUIRE(handle, INVALID_HANDLE);
    return perform_if_owned(session, handle, &operation);
}

// With MPI_T_PVAR_ALL_HANDLES, handles that do not allow the change are skipped.
static int change_one_or_all(MPI_T_pvar_session session, MPI_T_pvar_handle given,
                             enum change change)
{
    const struct pvar_operation operation = {.change = change};
    if (given != MPI_T_PVAR_ALL_HANDLES)
        return operate_on_handle(session, given, operation);
    REQUIRE_STARTED();
    REQUIRE(handle_check(session, &sessions), INVALID_SESSION);
    for_each_handle (handle, &handles)
        perform_if_owned(session, (struct pvar_handle *)handle, &operation);
    return MPI_SUCCESS;
}

static int transfer(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
                    struct pvar_operation operation)
{
    REQUIRE_STARTED();
    REQUIRE(operation.in || operation.out, INVALID);
    return operate_on_handle(session, handle, operation);
}

int lu_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_one_or_all(session, handle, START);
}

int lu_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_one_or_all(session, handle, STOP);
}

int lu_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_one_or_all(session, handle, RESET);
}

int lu_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return transfer(session, handle, (struct pvar_operation){KEEP, .out = buf});
}

int lu_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return transfer(session, handle, (struct pvar_operation){RESET, .out = buf});
}

int lu_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    return transfer(session, handle, (struct pvar_operation){WRITE, .in = buf});
}

// The rest of this file runs under tool_lock.

static struct mark *take_mark(struct gauge *gauge)
{
    struct mark *mark = load_relaxed(&gauge->marks);
    while (mark && mark->in_use)
        mark = mark->next;
    if (!mark) {
        mark = malloc(sizeof *mark);
        if (!mark)
            return NULL;
        *mark = (struct mark){load_relaxed(&gauge->marks), IDLE_HIGH, IDLE_LOW, gauge, false};
        store_release(&gauge->marks, mark); // pairs with move_marks
    }
    mark->in_use = true;
    return mark;
}

// Detaches the handle from its communicator and its gauge. It keeps its current values.
static void unbind(struct pvar_handle *handle)
{
    for (int i = 0; i < handle->count && atomic_load(&handle->comm); i++)
        handle->elements[i].last_raw = raw_of(handle, i);
    atomic_store(&handle->elements[0].word, atomic_load(word_of(handle, 0)));
    struct mark *mark = atomic_exchange(&handle->mark, NULL);
    atomic_store(&handle->comm, NULL);
    while (atomic_load(&handle->users))
        sched_yield();
    if (mark) {
        atomic_store(&mark->high, IDLE_HIGH);
        atomic_store(&mark->low, IDLE_LOW);
        mark->in_use = false;
    }
}

static void free_handle(struct pvar_handle *handle)
{
    handle_free(&handle->handle);
    unbind(handle);
    free(handle->elements);
    tool_count_handles(-1);
}

static void free_session(struct handle *session)
{
    for_each_handle (handle, &handles)
        if (load_relaxed(&handle->owner) == session)
            free_handle((struct pvar_handle *)handle);
    handle_free(session);
}

void pvars_forget(const void *object)
{
    for_each_handle (handle, &handles)
        if (load_relaxed(&((struct pvar_handle *)handle)->comm) == object)
            unbind((struct pvar_handle *)handle);
}

void pvars_end(void)
{
    for_each_handle (session, &sessions)
        if (load_relaxed(&session->owner))
            free_session(session);
}

int lu_t_pvar_session_create(MPI_T_pvar_session *session)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    REQUIRE(session, INVALID);
    struct handle *made = handle_allocate(&sessions, sizeof *made);
    REQUIRE(made, MEMORY);
    atomic_store(&made->owner, &sessions);
    *session = (MPI_T_pvar_session)made;
    return MPI_SUCCESS;
}

int lu_t_pvar_session_free(MPI_T_pvar_session *session)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    REQUIRE(session, INVALID);
    REQUIRE(handle_check(*session, &sessions), INVALID_SESSION);
    free_session((struct handle *)*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

static bool prepare(struct pvar_handle *handle, const struct pvar *pvar, void *comm)
{
    const bool is_watermark = pvar_is_watermark(pvar);
    handle->pvar = pvar;
    handle->count =
        pvar->shape == SHAPE_PEERS ? bound_peer_count(comm) : (int)max64(pvar->length, 1);
    handle->elements = calloc(handle->count, sizeof *handle->elements);
    struct mark *mark = handle->elements && is_watermark ? take_mark(pvar_gauge(pvar, comm)) : NULL;
    if (!handle->elements || (is_watermark && !mark)) {
        free(handle->elements);
        return false;
    }
    atomic_store(&handle->comm, comm);
    atomic_store(&handle->mark, mark);
    atomic_store(&handle->untouched, is_watermark);
    if (is_watermark)
        apply(handle, 0, RESET, 0);
    return true;
}

int lu_t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                           MPI_T_pvar_handle *handle, int *count)
{
    WITH_TOOL_LOCK();
    REQUIRE_INDEX(pvar_index, pvar_count);
    REQUIRE(handle_check(session, &sessions), INVALID_SESSION);
    const struct pvar *pvar = &pvar_table[pvar_index];
    void *comm = pvar->shape == SHAPE_ONE ? NULL : bound_comm(obj_handle);
    REQUIRE(handle && count && (comm || pvar->shape == SHAPE_ONE), INVALID);
    struct pvar_handle *made = handle_allocate(&handles, sizeof *made);
    REQUIRE(made, MEMORY);
    if (!prepare(made, pvar, comm)) {
        handle_free(&made->handle);
        return MPI_T_ERR_MEMORY;
    }
    tool_count_handles(1);
    atomic_store(&made->handle.owner, session);
    *handle = (MPI_T_pvar_handle)made;
    *count = made->count;
    return MPI_SUCCESS;
}

int lu_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    REQUIRE(handle_check(session, &sessions), INVALID_SESSION);
    REQUIRE(handle, INVALID);
    struct pvar_handle *found = handle_check(*handle, &handles);
    REQUIRE(found && load_relaxed(&found->handle.owner) == session, INVALID_HANDLE);
    free_handle(found);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}
