// The rules of events: safety levels, waiting for a safe point, losses, and freeing.
// RUN: ranks=1
// RUN: ranks=1 LUCID_LOCK_GRANULARITY=global TEST_MULTIPLE=1
#include "self.h"

#define WORLD MPI_COMM_WORLD
#define LEVEL(name) MPI_T_CB_REQUIRE_##name

// The user data of one callback.
struct slot {
    int calls, frees;
    MPI_Count dropped, timestamp;
    MPI_T_cb_safety safety;
    int turn; // of its latest call, among all
};

static int turns;
// What an event raised inside a call demands of a registration that has a thread-safe callback.
static MPI_T_cb_safety with_safe_callback = LEVEL(MPI_RESTRICTED);

static void note(MPI_T_event_instance event, MPI_T_event_registration registration,
                 MPI_T_cb_safety safety, void *user_data)
{
    struct slot *slot = user_data;
    slot->calls++;
    slot->safety = safety;
    slot->turn = ++turns;
    CHECK_OK(MPI_T_event_get_timestamp(event, &slot->timestamp));
}

static void note_dropped(MPI_Count count, MPI_T_event_registration registration, int source,
                         MPI_T_cb_safety safety, void *user_data)
{
    struct slot *slot = user_data;
    CHECK(source == 0 && count > 0 && !slot->frees);
    slot->dropped += count;
    slot->safety = safety;
    slot->turn = ++turns;
}

static void note_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *slot)
{
    ((struct slot *)slot)->frees++;
}

static void fill(MPI_T_event_registration registration, MPI_T_cb_safety safety, struct slot *slot,
                 MPI_T_event_cb_function *function)
{
    CHECK_OK(MPI_T_event_register_callback(registration, safety, MPI_INFO_NULL, slot, function));
}

static void end(MPI_T_event_registration registration, struct slot *slot)
{
    CHECK_OK(MPI_T_event_handle_free(registration, slot, note_freed));
    CHECK_EQUAL(slot->frees, 1);
    CHECK_EQUAL(MPI_T_event_handle_free(registration, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

// All of them arrive in one call.
static void burst(int count)
{
    for (int tag = 0; tag < count; tag++)
        MPI_Send(NULL, 0, MPI_INT, 0, tag, WORLD);
    MPI_Probe(0, count - 1, WORLD, MPI_STATUS_IGNORE);
    for (int tag = 0; tag < count; tag++)
        take(WORLD, tag);
}

static void test_the_lowest_slot_that_is_safe_enough_runs(void)
{
    const MPI_T_cb_safety levels[] = {LEVEL(NONE), LEVEL(MPI_RESTRICTED), LEVEL(THREAD_SAFE),
                                      LEVEL(ASYNC_SIGNAL_SAFE)};
    MPI_T_event_registration registration = register_for("message_unexpected", WORLD);
    for (int filled = 15; filled >= 0; filled--) {
        struct slot slots[4] = {0};
        for (int i = 0; i < 4; i++)
            fill(registration, levels[i], &slots[i], filled >> i & 1 ? note : NULL);
        burst(1);
        const MPI_T_cb_safety demanded = filled & 12 ? with_safe_callback : levels[filled >> 1];
        int chosen = 0;
        while (chosen < 4 && (levels[chosen] < demanded || !(filled >> chosen & 1)))
            chosen++;
        for (int i = 0; i < 4; i++)
            CHECK(slots[i].calls == (i == chosen) && (i != chosen || slots[i].safety == demanded));
    }
    CHECK_EQUAL(MPI_T_event_register_callback(registration, 1, MPI_INFO_NULL, NULL, note),
                MPI_T_ERR_INVALID);
    end(registration, &(struct slot){0});
}

static void use_mpi(MPI_T_event_instance event, MPI_T_event_registration registration,
                    MPI_T_cb_safety safety, void *user_data)
{
    note(event, registration, safety, user_data);
    pass_messages(MPI_COMM_SELF, 2);
}

static void test_a_late_event_keeps_its_time_and_may_use_mpi(void)
{
    struct slot late = {0}, prompt = {0};
    MPI_T_event_registration first = register_for("message_unexpected", WORLD);
    MPI_T_event_registration second = register_for("message_unexpected", WORLD);
    fill(first, LEVEL(NONE), &late, use_mpi);
    fill(second, LEVEL(THREAD_SAFE), &prompt, note);
    MPI_Count before, after;
    MPI_T_source_get_timestamp(0, &before);
    burst(3);
    MPI_T_source_get_timestamp(0, &after);
    CHECK(late.calls == 3 && prompt.calls == 3 && late.safety == LEVEL(NONE));
    CHECK(late.timestamp == prompt.timestamp && before < late.timestamp && late.timestamp < after);
    end(first, &late);
    end(second, &prompt);
}

static void test_seen_and_dropped_make_raised(int room)
{
    CHECK_OK(write_setting("event_buffer", WORLD, room));
    const struct variable raised = watch_variable("events_raised", COUNTER, WORLD);
    const struct variable buffered = watch_variable("events_buffered", COUNTER, WORLD);
    const struct variable dropped = watch_variable("events_dropped", COUNTER, WORLD);
    struct slot slot = {0};
    MPI_T_event_registration registration = register_for("message_unexpected", WORLD);
    fill(registration, LEVEL(NONE), &slot, note);
    burst(10); // with no handler, losses are not kept
    CHECK_OK(MPI_T_event_set_dropped_handler(registration, note_dropped));
    burst(10);
    CHECK(slot.calls == 2 * room && slot.dropped == 10 - room && slot.safety == LEVEL(NONE));
    CHECK(value_of(raised) == 20 && value_of(buffered) == 2 * room);
    CHECK_EQUAL(value_of(dropped), 20 - 2 * room);
    end(registration, &slot);
}

static void test_losses_wait_for_a_callback(void)
{
    struct slot slot = {0}, other = {0};
    MPI_T_event_registration registration = register_for("message_unexpected", WORLD);
    MPI_T_event_registration sends = register_for("send_posted", WORLD);
    CHECK_OK(MPI_T_event_set_dropped_handler(registration, note_dropped));
    burst(4);
    fill(sends, LEVEL(THREAD_SAFE), &other, note);
    fill(registration, LEVEL(THREAD_SAFE), &slot, note);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    CHECK(slot.dropped == 4 && slot.calls == 0 && slot.turn < other.turn); // before any next event
    end(sends, &other);
    take(WORLD, 0);

    fill(registration, LEVEL(THREAD_SAFE), NULL, NULL);
    burst(2);
    fill(registration, LEVEL(NONE), &slot, note);
    end(registration, &slot);
    CHECK_EQUAL(slot.dropped, 6);
}

static void use_instance_and_leave(MPI_T_event_instance event,
                                   MPI_T_event_registration registration, MPI_T_cb_safety safety,
                                   void *user_data)
{
    struct slot *slot = user_data;
    int64_t copy[6] = {[5] = -7}, tag;
    int source;
    CHECK(!MPI_T_event_copy(event, copy) && copy[5] == -7);
    CHECK(!MPI_T_event_read(event, 2, &tag) && tag == copy[2]);
    CHECK_EQUAL(MPI_T_event_read(event, 5, &tag), MPI_T_ERR_INVALID_INDEX);
    CHECK(!MPI_T_event_get_source(event, &source) && source == 0);
    const struct variable level = watch_variable("unexpected_length", LEVEL, WORLD);
    CHECK(value_of(level) >= 1);
    slot->calls++;
    CHECK(!MPI_T_event_handle_free(registration, slot, note_freed) && !slot->frees);
}

static void test_freeing_from_the_callback(void)
{
    struct slot slot = {0};
    fill(register_for("message_unexpected", WORLD), LEVEL(MPI_RESTRICTED), &slot,
         use_instance_and_leave);
    burst(3);
    CHECK(slot.calls == 1 && slot.frees == 1);
}

static void test_hints_and_the_source(void)
{
    MPI_T_event_registration registration = register_for("sleep", WORLD);
    MPI_Info infos[3];
    MPI_T_source_order order;
    MPI_Count rate, most, first, second;
    int keys;
    CHECK_OK(MPI_T_event_handle_get_info(registration, &infos[0]));
    CHECK_OK(MPI_T_event_handle_set_info(registration, infos[0]));
    CHECK_OK(MPI_T_event_callback_set_info(registration, LEVEL(NONE), infos[0]));
    CHECK_OK(MPI_T_event_callback_get_info(registration, LEVEL(NONE), &infos[1]));
    CHECK_OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &rate, &most, &infos[2]));
    for (int i = 0; i < 3; i++)
        CHECK(!MPI_Info_get_nkeys(infos[i], &keys) && keys == 0 && !MPI_Info_free(&infos[i]));
    const double outer_start = MPI_Wtime();
    MPI_T_source_get_timestamp(0, &first);
    for (const double start = MPI_Wtime(); MPI_Wtime() < start + 0.01;)
        continue;
    MPI_T_source_get_timestamp(0, &second);
    const double outer = MPI_Wtime() - outer_start,
                 seconds = (double)(second - first) / (double)rate;
    CHECK(seconds > 0.0099 && seconds < 1.01 * outer && second < most);
    CHECK_EQUAL(order, MPI_T_SOURCE_UNORDERED);
    end(registration, &(struct slot){0});
}

int main(int argc, char **argv)
{
    const bool multiple = getenv("TEST_MULTIPLE");
    MPI_Init_thread(&argc, &argv, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
    if (multiple)
        with_safe_callback = LEVEL(THREAD_SAFE);
    test_the_lowest_slot_that_is_safe_enough_runs();
    test_a_late_event_keeps_its_time_and_may_use_mpi();
    test_seen_and_dropped_make_raised(0);
    test_seen_and_dropped_make_raised(3);
    test_losses_wait_for_a_callback();
    test_freeing_from_the_callback();
    test_hints_and_the_source();
    MPI_T_finalize();
    MPI_Finalize();
}
