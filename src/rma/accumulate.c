// The accumulate calls, which are atomic for each element with respect to one another.
//
// An access of many elements holds the target's update lock exclusively, and uses plain vector
// code. A single element of mapped memory takes an atomic instruction and no lock. To keep the two
// apart, the second kind increments an in-flight counter at the target and then reads the lock,
// while the first kind takes the lock and then waits for the counters to reach zero. All these
// accesses are sequentially consistent, so at least one side sees the other.
#include "rma/access_api.h"
#include "rma/hardware_atomic.h"
#include "rma/shortcuts.h"

// What try_fast_update returns when it has done nothing. No MPI error code is negative.
enum { NEEDS_SLOW_PATH = -1 };

// Returns whether an atomic instruction may run without the lock. It counts as in flight anyway.
static always_inline bool begin_atomic(struct target *target)
{
    atomic_fetch_add(target->in_flight, 1);
    return likely(!fair_lock_is_wanted_exclusively(target->update_lock));
}

// It returns MPI_SUCCESS so that end_atomic can end in a tail call.
static never_inline int wake_lock_waiters(struct win *win)
{
    fair_lock_wake_waiters(win);
    return MPI_SUCCESS;
}

// The store and the subtraction both pair with no_atomic_is_in_flight. The check for waiters can
// overtake the store and miss a waiter, but one that sleeps looks again when its timeout expires.
static always_inline int end_atomic(struct win *win, struct target *target)
{
    if (likely(win->has_own_counter) && likely(!threads_are_concurrent))
        store_release(target->in_flight, 0);
    else
        atomic_fetch_sub(target->in_flight, 1);
    return unlikely(fair_lock_has_waiters(target->update_lock)) ? wake_lock_waiters(win)
                                                                : MPI_SUCCESS;
}

static always_inline int update_one(struct win *win, int rank, const struct update *update,
                                    void *address, const void *operand, void *old)
{
    struct target *target = &win->targets[rank];
    if (begin_atomic(target)) {
        hardware_atomic_apply(update, address, operand, old);
        return end_atomic(win, target);
    }
    end_atomic(win, target);
    TRY(fair_lock_acquire(win, target->update_lock, MODE_SHARED, rank));
    hardware_atomic_apply(update, address, operand, old);
    fair_lock_release(win, target->update_lock, MODE_SHARED);
    return MPI_SUCCESS;
}

static bool no_atomic_is_in_flight(void *argument)
{
    struct control *control = argument;
    int any = 0;
#pragma GCC unroll IN_FLIGHT_COUNTERS
    for (int i = 0; i < IN_FLIGHT_COUNTERS; i++)
        any |= atomic_load(&control->in_flight[i].count);
    return !any;
}

static void end_update(struct win *win, int rank)
{
    note_put(win);
    fair_lock_release_quickly(win, &win->controls[rank].update_lock);
}

static int begin_update(struct win *win, int rank)
{
    struct control *control = &win->controls[rank];
    TRY(fair_lock_acquire(win, &control->update_lock, MODE_EXCLUSIVE, rank));
    if (likely(no_atomic_is_in_flight(control)))
        return MPI_SUCCESS;
    const int error =
        fair_lock_await(win, &control->update_lock, rank, no_atomic_is_in_flight, control);
    if (error)
        end_update(win, rank);
    return error;
}

// Updates addressable memory directly. Returns false, having done nothing, if it needs batches.
static bool update_in_place(const struct access *access)
{
    const struct span *target = &access->target, *operand = &access->operand;
    const struct update *update = &access->update;
    const struct datatype *unit = target->layout ? target->layout : update->element;
    if (update->action == ACTION_COMPARE_AND_SWAP ||
        (update->action == ACTION_COMBINE &&
         (target->layout != operand->layout || (!target->layout && !unit->dense) ||
          target->bytes % unit->size)))
        return false;
    if (access->result.bytes)
        span_copy(&access->result, target, target->bytes);
    if (update->action == ACTION_REPLACE)
        span_copy(target, operand, target->bytes);
    else if (update->action == ACTION_COMBINE)
        op_reduce(update->op, operand->base, target->base, target->bytes / unit->size, unit);
    return true;
}

static int update_many(const struct access *access)
{
    struct win *win = access->win;
    // Accumulates to our own memory are sent too, since only the handlers make them atomic.
    if (win->route == ROUTE_MESSAGES)
        return access_in_batches(access, false);
    counter_add(accumulates_locked, 1);
    if (queue_accepts(access)) {
        TRY(access_in_batches(access, true));
        return access->result.bytes ? queue_complete(win, access->rank) : MPI_SUCCESS;
    }
    TRY(begin_update(win, access->rank));
    const bool is_done = win_is_addressable(win, access->rank) && update_in_place(access);
    const int error = is_done ? MPI_SUCCESS : access_in_batches(access, false);
    end_update(win, access->rank);
    return error;
}

static int update_resolved(const struct access *access)
{
    const struct span *target = &access->target;
    const struct datatype *element = access->update.element;
    if (!target->bytes)
        return MPI_SUCCESS;
    if (access->win->route != ROUTE_MAPPED || target->bytes != element->size || target->layout ||
        access->operand.layout || access->result.layout ||
        !hardware_atomic_fits(element, target->base))
        return update_many(access);
    return update_one(access->win, access->rank, &access->update, target->base,
                      access->operand.base, access->result.base);
}

// Updates the first `bytes` bytes of the target buffer.
static int update_buffer(struct win *win, struct target_buffer buffer, int64_t bytes,
                         struct update update, struct span operand, struct span result)
{
    struct access access = {win, buffer.rank, .operand = operand, .result = result,
                            .update = update};
    TRY(target_buffer_resolve(win, buffer, bytes, KIND_ACCUMULATE, &access.target));
    if (operand.bytes == bytes || update.action == ACTION_READ)
        return update_resolved(&access);
    // Elements that the operand does not reach are only fetched.
    TRY(update_resolved(&(struct access){win, buffer.rank, access.target, .result = result,
                                         .update = {ACTION_READ, update.element}}));
    access.target.bytes = operand.bytes;
    return update_resolved(&access);
}

// The usual case: mapped memory or a queue, and arrays of the same predefined datatype on all
// sides.
static always_inline int try_fast_update(struct win *win, struct target_buffer buffer,
                                         struct update update, const void *operand, void *old)
{
    const struct datatype *type = buffer.type;
    char *target;
    int64_t bytes;
    if (type != update.element || !type->dense ||
        __builtin_mul_overflow(buffer.count, type->size, &bytes) || !bytes)
        return NEEDS_SLOW_PATH;
    if (unlikely(!target_buffer_try_fast(win, buffer.rank, buffer.disp, bytes, &target)))
        return !old && update.action != ACTION_READ &&
                       target_buffer_try_queued(win, buffer.rank, buffer.disp, bytes, &target)
                   ? queue_add_run(win, buffer.rank, &update, target, (void *)operand, bytes)
                   : NEEDS_SLOW_PATH;
    if (buffer.count == 1 && hardware_atomic_fits(type, target))
        return update_one(win, buffer.rank, &update, target, operand, old);
    if (update.action == ACTION_COMPARE_AND_SWAP)
        return NEEDS_SLOW_PATH;
    TRY(begin_update(win, buffer.rank));
    if (old)
        move_memory(old, target, bytes);
    if (update.action != ACTION_READ)
        op_reduce(update.op, operand, target, buffer.count, type);
    end_update(win, buffer.rank);
    return MPI_SUCCESS;
}

// Returns from the calling function, unless the fast path does not apply.
#define RETURN_IF_FAST_UPDATE(...)                        \
    do {                                                  \
        const int result_ = try_fast_update(__VA_ARGS__); \
        if (likely(result_ != NEEDS_SLOW_PATH))           \
            return result_;                               \
    } while (0)

static always_inline int describe_update(const struct op *op, const struct datatype *type,
                                         struct update *update)
{
    const enum operation operation = op->operation;
    const enum action action = operation == OP_NO_OP     ? ACTION_READ
                               : operation == OP_REPLACE ? ACTION_REPLACE
                                                         : ACTION_COMBINE;
    *update = (struct update){action, type->basic, op, NULL};
    if (likely(operation == OP_SUM && type->basic && type->basic->family == FAMILY_INTEGER))
        return MPI_SUCCESS;
    if (operation == OP_USER)
        return error_set(MPI_ERR_OP, "op comes from MPI_Op_create; it must be predefined");
    if (!type->basic && type->size)
        return error_set(MPI_ERR_TYPE, "the target's datatype mixes predefined datatypes; it must "
                                       "be built from only one");
    if (action == ACTION_COMBINE && !op_applies(op, type))
        return error_set(MPI_ERR_OP, "op is not defined for the elements of the target's datatype");
    return MPI_SUCCESS;
}

// Datatypes that differ in name only, such as MPI_LONG and MPI_INT64_T, pass.
static inline int check_elements(const char *side, const struct datatype *type, int64_t bytes,
                                 const struct datatype *element)
{
    const struct datatype *own = type->basic;
    if (likely(own == element) || !bytes || !element ||
        (own && own->size == element->size && own->family == element->family))
        return MPI_SUCCESS;
    return error_set(
        MPI_ERR_TYPE,
        "%s_datatype and target_datatype must be built from the same predefined datatype", side);
}

static int check_operand(const void *origin, int64_t count, struct datatype *type,
                         struct target_buffer buffer, struct span *operand)
{
    int64_t bytes, room;
    TRY(packed_size(count, type->size, &bytes));
    TRY(packed_size(buffer.count, buffer.type->size, &room));
    if (unlikely(bytes > room))
        return refuse_truncation("origin", bytes, "target", room);
    *operand = span_of(origin, count, type);
    return check_elements("origin", type, bytes, buffer.type->basic);
}

int lu_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
                  int64_t disp, int64_t count, struct datatype *type, struct op *op,
                  struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const struct target_buffer buffer = {rank, disp, count, type};
    struct update update;
    TRY(describe_update(op, type, &update));
    if (origin_count == count && origin_type == type)
        RETURN_IF_FAST_UPDATE(win, buffer, update, origin, NULL);
    struct span operand = {0};
    TRY(check_operand(origin, origin_count, origin_type, buffer, &operand));
    const int64_t bytes = update.action == ACTION_READ ? 0 : operand.bytes;
    return update_buffer(win, buffer, bytes, update, operand, (struct span){0});
}

int lu_get_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type,
                      void *result_address, int64_t result_count, struct datatype *result_type,
                      int rank, int64_t disp, int64_t count, struct datatype *type, struct op *op,
                      struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const struct target_buffer buffer = {rank, disp, count, type};
    int64_t bytes, room;
    struct update update;
    struct span operand = {0};
    TRY(packed_size(count, type->size, &bytes));
    TRY(packed_size(result_count, result_type->size, &room));
    TRY(describe_update(op, type, &update));
    if (update.action != ACTION_READ)
        TRY(check_operand(origin, origin_count, origin_type, buffer, &operand));
    if (bytes > room)
        return refuse_truncation("target", bytes, "result", room);
    TRY(check_elements("result", result_type, bytes, update.element));
    if (result_type == type &&
        (update.action == ACTION_READ || (origin_type == type && origin_count == count)))
        RETURN_IF_FAST_UPDATE(win, buffer, update, origin, result_address);
    return update_buffer(win, buffer, bytes, update, operand,
                         span_of(result_address, result_count, result_type));
}

static never_inline int fetch_and_op(const void *origin, void *result, struct datatype *type,
                                     int rank, int64_t disp, struct op *op, struct win *win)
{
    if (unlikely(!type->permanent))
        return error_set(MPI_ERR_TYPE, "datatype is derived; it must be predefined, or else call "
                                       "MPI_Get_accumulate");
    if (unlikely(rank == MPI_PROC_NULL))
        return MPI_SUCCESS;
    struct update update;
    TRY(describe_update(op, type, &update));
    const struct target_buffer buffer = {rank, disp, 1, type};
    RETURN_IF_FAST_UPDATE(win, buffer, update, origin, result);
    return update_buffer(win, buffer, type->size, update,
                         span_of(origin, update.action != ACTION_READ, type),
                         span_of(result, 1, type));
}

// Most programs use this call for a counter, so a sum of 64-bit integers has a path of its own.
int lu_fetch_and_op(const void *origin, void *result, struct datatype *type, int rank, int64_t disp,
                    struct op *op, struct win *win)
{
    char *address;
    if (likely(op->operation == OP_SUM) && likely(type->basic == type) &&
        likely(type->family == FAMILY_INTEGER) && likely(type->size == sizeof(uint64_t)) &&
        target_buffer_try_fast(win, rank, disp, sizeof(uint64_t), &address) &&
        likely((uintptr_t)address % sizeof(uint64_t) == 0)) {
        struct target *target = &win->targets[rank];
        if (begin_atomic(target)) {
            uint64_t word;
            memcpy(&word, origin, sizeof word);
            word = atomic_fetch_add((_Atomic uint64_t *)address, word);
            memcpy(result, &word, sizeof word);
            return end_atomic(win, target);
        }
        atomic_fetch_sub(target->in_flight, 1);
    }
    return fetch_and_op(origin, result, type, rank, disp, op, win);
}

int lu_compare_and_swap(const void *origin, const void *compare, void *result,
                        struct datatype *type, int rank, int64_t disp, struct win *win)
{
    if (!type->permanent ||
        (type->basic->family != FAMILY_INTEGER && type->basic->family != FAMILY_LOGICAL))
        return error_set(MPI_ERR_TYPE,
                         "datatype must be a predefined integer or logical type, or MPI_BYTE");
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const struct update update = {ACTION_COMPARE_AND_SWAP, type->basic, .compare = compare};
    const struct target_buffer buffer = {rank, disp, 1, type};
    RETURN_IF_FAST_UPDATE(win, buffer, update, origin, result);
    return update_buffer(win, buffer, type->size, update, span_of(origin, 1, type),
                         span_of(result, 1, type));
}

int lu_raccumulate(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
                   int64_t disp, int64_t count, struct datatype *type, struct op *op,
                   struct win *win, struct request **request)
{
    return finish_request_call(
        win, rank,
        lu_accumulate(origin, origin_count, origin_type, rank, disp, count, type, op, win),
        request);
}

int lu_rget_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type,
                       void *result, int64_t result_count, struct datatype *result_type, int rank,
                       int64_t disp, int64_t count, struct datatype *type, struct op *op,
                       struct win *win, struct request **request)
{
    return finish_request_call(win, rank,
                               lu_get_accumulate(origin, origin_count, origin_type, result,
                                                 result_count, result_type, rank, disp, count, type,
                                                 op, win),
                               request);
}
