// The accumulate calls, which are atomic for each element with respect to one another.
//
// An access of many elements holds the target's update lock alone, and uses plain vector code. One
// element of mapped memory takes an atomic instruction and no lock; to keep clear of the others, it
// marks a lane at the target and then looks at the lock, while they take the lock and then wait for
// the lanes to empty. Both sides are sequentially consistent, so one of them sees the other.
#include "rma/access_api.h"
#include "rma/instruction.h"
#include "rma/place.h"

// Returns false, with the lane marked all the same, if the instruction must wait its turn.
static always_inline bool enter_lane(struct target *target)
{
    atomic_fetch_add(target->lane, 1);
    return likely(!fair_lock_is_wanted_alone(target->update_lock));
}

static never_inline int wake_lane_watchers(struct win *win)
{
    fair_lock_wake_waiters(win);
    return MPI_SUCCESS;
}

// Both ways pair with lanes_are_empty. A sleeper allows for a store that lands after the look.
static always_inline int leave_lane(struct win *win, struct target *target)
{
    if (likely(win->has_own_lane) && likely(!threads_are_concurrent))
        store_release(target->lane, 0);
    else
        atomic_fetch_sub(target->lane, 1);
    return unlikely(fair_lock_has_waiters(target->update_lock)) ? wake_lane_watchers(win)
                                                                : MPI_SUCCESS;
}

static always_inline int change_one(struct win *win, int rank, const struct change *change,
                                    void *address, const void *operand, void *old)
{
    struct target *target = &win->targets[rank];
    if (enter_lane(target)) {
        run_instruction(change, address, operand, old);
        return leave_lane(win, target);
    }
    leave_lane(win, target);
    fair_lock_acquire(win, target->update_lock, MODE_SHARED, rank);
    run_instruction(change, address, operand, old);
    fair_lock_release(win, target->update_lock, MODE_SHARED);
    return MPI_SUCCESS;
}

static bool lanes_are_empty(void *argument)
{
    struct control *control = argument;
    int instructions = 0;
#pragma GCC unroll INSTRUCTION_LANES
    for (int i = 0; i < INSTRUCTION_LANES; i++)
        instructions |= atomic_load(&control->lanes[i].instructions);
    return !instructions;
}

static void begin_update(struct win *win, int rank)
{
    struct control *control = &win->controls[rank];
    fair_lock_acquire(win, &control->update_lock, MODE_EXCLUSIVE, rank);
    if (unlikely(!lanes_are_empty(control)))
        fair_lock_await(win, &control->update_lock, rank, lanes_are_empty, control);
}

static void end_update(struct win *win, int rank)
{
    fair_lock_release(win, &win->controls[rank].update_lock, MODE_EXCLUSIVE);
}

// Returns false if the layouts differ in a way that needs batches.
static bool change_in_place(const struct access *access)
{
    const struct span *target = &access->target, *operand = &access->operand;
    const struct change *change = &access->change;
    const struct datatype *unit = target->layout ? target->layout : change->element;
    if (change->action == ACTION_COMPARE_AND_SWAP ||
        (change->action == ACTION_COMBINE &&
         (target->layout != operand->layout || (!target->layout && !unit->dense) ||
          target->bytes % unit->size)))
        return false;
    if (access->result.bytes)
        span_copy(&access->result, target, target->bytes);
    if (change->action == ACTION_REPLACE)
        span_copy(target, operand, target->bytes);
    else if (change->action == ACTION_COMBINE)
        op_reduce(change->op, operand->base, target->base, target->bytes / unit->size, unit);
    return true;
}

static int change_many(const struct access *access)
{
    struct win *win = access->win;
    // Those on our own memory are sent too, since it is the service that makes them atomic.
    if (win->route == ROUTE_MESSAGES)
        return access_in_batches(access);
    counter_add(accumulates_locked, 1);
    begin_update(win, access->rank);
    const bool is_done = win_is_at_hand(win, access->rank) && change_in_place(access);
    const int error = is_done ? MPI_SUCCESS : access_in_batches(access);
    end_update(win, access->rank);
    return error;
}

static int change_found(const struct access *access)
{
    const struct span *target = &access->target;
    const struct datatype *element = access->change.element;
    if (!target->bytes)
        return MPI_SUCCESS;
    if (access->win->route != ROUTE_MAPPED || target->bytes != element->size || target->layout ||
        access->operand.layout || access->result.layout || !fits_instruction(element, target->base))
        return change_many(access);
    return change_one(access->win, access->rank, &access->change, target->base,
                      access->operand.base, access->result.base);
}

// Changes the first so many bytes of a place.
static int change_place(struct win *win, struct place place, int64_t bytes, struct change change,
                        struct span operand, struct span result)
{
    struct access access = {win, place.rank, .operand = operand, .result = result,
                            .change = change};
    TRY(place_find(win, place, bytes, KIND_ACCUMULATE, &access.target));
    if (operand.bytes == bytes || change.action == ACTION_KEEP)
        return change_found(&access);
    // Elements that the operand does not reach are only fetched.
    TRY(change_found(&(struct access){win, place.rank, access.target, .result = result,
                                      .change = {ACTION_KEEP, change.element}}));
    access.target.bytes = operand.bytes;
    return change_found(&access);
}

// The usual case: arrays of the same predefined datatype on all sides. False if it has done
// nothing.
static always_inline bool change_at_once(struct win *win, struct place place, struct change change,
                                         const void *operand, void *old)
{
    const struct datatype *type = place.type;
    char *target;
    int64_t bytes;
    if (type != change.element || !type->dense ||
        __builtin_mul_overflow(place.count, type->size, &bytes) || !bytes ||
        !place_at_once(win, place.rank, place.disp, bytes, &target))
        return false;
    if (place.count == 1 && fits_instruction(type, target)) {
        change_one(win, place.rank, &change, target, operand, old);
        return true;
    }
    if (change.action == ACTION_COMPARE_AND_SWAP)
        return false;
    begin_update(win, place.rank);
    if (old)
        memmove(old, target, bytes);
    if (change.action != ACTION_KEEP)
        op_reduce(change.op, operand, target, place.count, type);
    end_update(win, place.rank);
    return true;
}

static always_inline int describe_change(const struct op *op, const struct datatype *type,
                                         struct change *change)
{
    const enum operation operation = op->operation;
    const enum action action = operation == OP_NO_OP     ? ACTION_KEEP
                               : operation == OP_REPLACE ? ACTION_REPLACE
                                                         : ACTION_COMBINE;
    *change = (struct change){action, type->basic, op, NULL};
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

static int take_operand(const void *origin, int64_t count, struct datatype *type,
                        struct place place, struct span *operand)
{
    int64_t bytes, room;
    TRY(packed_size(count, type->size, &bytes));
    TRY(packed_size(place.count, place.type->size, &room));
    if (unlikely(bytes > room))
        return refuse_truncation("origin", bytes, "target", room);
    *operand = span_of(origin, count, type);
    return check_elements("origin", type, bytes, place.type->basic);
}

int lu_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
                  int64_t disp, int64_t count, struct datatype *type, struct op *op,
                  struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const struct place place = {rank, disp, count, type};
    struct change change;
    TRY(describe_change(op, type, &change));
    if (origin_count == count && origin_type == type &&
        change_at_once(win, place, change, origin, NULL))
        return MPI_SUCCESS;
    struct span operand = {0};
    TRY(take_operand(origin, origin_count, origin_type, place, &operand));
    const int64_t bytes = change.action == ACTION_KEEP ? 0 : operand.bytes;
    return change_place(win, place, bytes, change, operand, (struct span){0});
}

int lu_get_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type,
                      void *result_address, int64_t result_count, struct datatype *result_type,
                      int rank, int64_t disp, int64_t count, struct datatype *type, struct op *op,
                      struct win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    const struct place place = {rank, disp, count, type};
    int64_t bytes, room;
    struct change change;
    struct span operand = {0};
    TRY(packed_size(count, type->size, &bytes));
    TRY(packed_size(result_count, result_type->size, &room));
    TRY(describe_change(op, type, &change));
    if (change.action != ACTION_KEEP)
        TRY(take_operand(origin, origin_count, origin_type, place, &operand));
    if (bytes > room)
        return refuse_truncation("target", bytes, "result", room);
    TRY(check_elements("result", result_type, bytes, change.element));
    if (result_type == type &&
        (change.action == ACTION_KEEP || (origin_type == type && origin_count == count)) &&
        change_at_once(win, place, change, origin, result_address))
        return MPI_SUCCESS;
    return change_place(win, place, bytes, change, operand,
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
    struct change change;
    TRY(describe_change(op, type, &change));
    if (likely(change_at_once(win, (struct place){rank, disp, 1, type}, change, origin, result)))
        return MPI_SUCCESS;
    return change_place(win, (struct place){rank, disp, 1, type}, type->size, change,
                        span_of(origin, change.action != ACTION_KEEP, type),
                        span_of(result, 1, type));
}

// Counters are the commonest use by far, so a sum of 64-bit integers has the shortest path.
int lu_fetch_and_op(const void *origin, void *result, struct datatype *type, int rank, int64_t disp,
                    struct op *op, struct win *win)
{
    char *address;
    if (likely(op->operation == OP_SUM) && likely(type->basic == type) &&
        likely(type->family == FAMILY_INTEGER) && likely(type->size == sizeof(uint64_t)) &&
        place_at_once(win, rank, disp, sizeof(uint64_t), &address) &&
        likely((uintptr_t)address % sizeof(uint64_t) == 0)) {
        struct target *target = &win->targets[rank];
        if (enter_lane(target)) {
            uint64_t word;
            memcpy(&word, origin, sizeof word);
            word = atomic_fetch_add((_Atomic uint64_t *)address, word);
            memcpy(result, &word, sizeof word);
            return leave_lane(win, target);
        }
        atomic_fetch_sub(target->lane, 1);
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
    const struct change change = {ACTION_COMPARE_AND_SWAP, type->basic, .compare = compare};
    if (likely(change_at_once(win, (struct place){rank, disp, 1, type}, change, origin, result)))
        return MPI_SUCCESS;
    return change_place(win, (struct place){rank, disp, 1, type}, type->size, change,
                        span_of(origin, 1, type), span_of(result, 1, type));
}

int lu_raccumulate(const void *origin, int64_t origin_count, struct datatype *origin_type, int rank,
                   int64_t disp, int64_t count, struct datatype *type, struct op *op,
                   struct win *win, struct request **request)
{
    return hand_out_request(
        win, lu_accumulate(origin, origin_count, origin_type, rank, disp, count, type, op, win),
        request);
}

int lu_rget_accumulate(const void *origin, int64_t origin_count, struct datatype *origin_type,
                       void *result, int64_t result_count, struct datatype *result_type, int rank,
                       int64_t disp, int64_t count, struct datatype *type, struct op *op,
                       struct win *win, struct request **request)
{
    return hand_out_request(win,
                            lu_get_accumulate(origin, origin_count, origin_type, result,
                                              result_count, result_type, rank, disp, count, type,
                                              op, win),
                            request);
}
