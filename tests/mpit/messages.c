// The variables and events of messages, matching and protocols, each moved to a known value.
// RUN: ranks=1,3
#include "self.h"

#define WORLD MPI_COMM_WORLD

static MPI_Comm self;
static int64_t id;

static void test_by_peer(void)
{
    const int rank = rank_in(WORLD), size = size_of(WORLD);
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    const struct variable sent = watch_variable("sent_messages", COUNTER, WORLD),
                          sent_bytes = watch_variable("sent_bytes", AGGREGATE, WORLD),
                          got = watch_variable("received_messages", COUNTER, WORLD),
                          got_bytes = watch_variable("received_bytes", AGGREGATE, WORLD),
                          to = watch_variable("sent_messages_by_peer", COUNTER, WORLD),
                          bytes_to = watch_variable("sent_bytes_by_peer", AGGREGATE, reversed),
                          from = watch_variable("received_messages_by_peer", COUNTER, WORLD),
                          bytes_from = watch_variable("received_bytes_by_peer", AGGREGATE, WORLD),
                          sizes = watch_variable("sent_sizes", COUNTER, WORLD);
    char data[128] = {0};
    for (int peer = 0; peer < size; peer++)
        for (int i = 0; i <= peer; i++)
            MPI_Send(data, 64 + rank, MPI_BYTE, peer, 0, WORLD);
    MPI_Send(data, 1, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
    for (int i = 0; i < size * (rank + 1); i++)
        MPI_Recv(data, sizeof data, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(data, sizeof data, MPI_BYTE, 0, WORLD); // which is not the program's traffic
    const int total = size * (size + 1) / 2;
    CHECK(value_of(sent) == total && value_of(sent_bytes) == total * (64 + rank));
    CHECK(value_of(got) == size * (rank + 1) && to.count == size);
    CHECK_EQUAL(value_of(got_bytes), (rank + 1) * (64 * size + total - size));
    for (int peer = 0; peer < size; peer++) {
        CHECK(element_of(to, peer) == peer + 1 && element_of(from, peer) == rank + 1);
        CHECK_EQUAL(element_of(bytes_to, size - 1 - peer), (peer + 1) * (64 + rank));
        CHECK_EQUAL(element_of(bytes_from, peer), (rank + 1) * (64 + peer));
    }
    for (int bits = 0; bits < sizes.count; bits++)
        CHECK_EQUAL(element_of(sizes, bits), bits == 7 ? total : 0);
    MPI_Comm_free(&reversed);
}

static void test_the_life_of_a_message(void)
{
    struct event_log *sends = watch_event("send_posted", self),
                     *sent = watch_event("send_completed", self),
                     *posted = watch_event("receive_posted", self),
                     *arrived = watch_event("message_arrived", self),
                     *unexpected = watch_event("message_unexpected", self),
                     *elsewhere = watch_event("message_unexpected", WORLD),
                     *probed = watch_event("message_probed", self),
                     *matched = watch_event("message_matched", self),
                     *received = watch_event("receive_completed", self);
    char data[16] = {0};
    MPI_Request request;
    MPI_Irecv(data, 16, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, self, &request);
    MPI_Send("abc", 3, MPI_BYTE, 0, 5, self);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    const int64_t name = posted->elements[0][4];
    CHECK_EVENT(posted, 0, id, MPI_ANY_SOURCE, MPI_ANY_TAG, 16);
    CHECK_EVENT(sends, 0, id, 0, 5, 3, 0);
    CHECK_EVENT(sent, 0, id, 0, 5, 3, 0);
    CHECK_EVENT(arrived, 0, id, 0, 5, 3);
    CHECK_EVENT(matched, 0, id, 0, 5, 3, name, false);
    CHECK_EVENT(received, 0, id, 0, 5, 3, name);
    CHECK(name && unexpected->count == 0);

    arrive(self, 6, 100);
    take(self, 6);
    CHECK_EVENT(unexpected, 0, id, 0, 6, 100, 1);
    CHECK_EVENT(probed, 0, id, 0, 6, 100);
    CHECK_EVENT(matched, 1, id, 0, 6, 100, posted->elements[1][4], true);
    struct event_log *const life[] = {sends, arrived, posted, matched, received};
    for (int i = 0; i < 5; i++)
        CHECK(life[i]->count == 2 && (!i || life[i - 1]->timestamps[1] <= life[i]->timestamps[1]));
    CHECK(unexpected->count == 1 && elsewhere->count == 0);
}

static void test_the_posted_queue(void)
{
    enum { LONG = 20 };
    const struct variable length = watch_variable("posted_length", LEVEL, self),
                          most = watch_variable("posted_length", HIGHWATERMARK, self),
                          bytes = watch_variable("posted_bytes", LEVEL, self),
                          steps = watch_variable("posted_search_steps", AGGREGATE, self),
                          indexes = watch_variable("match_indexes", COUNTER, self),
                          cancels = watch_variable("cancelled_requests", COUNTER, self);
    struct event_log *built = watch_event("match_index_built", self),
                     *cancelled = watch_event("request_cancelled", self);
    MPI_Request requests[LONG];
    double each = 0;
    for (int tag = 0; tag < LONG; tag++) {
        MPI_Irecv(NULL, 0, MPI_INT, 0, tag, self, &requests[tag]);
        each = tag ? each : value_of(bytes);
    }
    CHECK(value_of(length) == LONG && each > 0 && value_of(bytes) == LONG * each);
    const struct variable least = watch_variable("posted_length", LOWWATERMARK, self);
    MPI_Ssend(NULL, 0, MPI_INT, 0, 3, self);
    CHECK(value_of(steps) == 3 && value_of(indexes) == 0 && value_of(least) == LONG - 1);
    MPI_Ssend(NULL, 0, MPI_INT, 0, LONG - 1, self);
    CHECK_EQUAL(value_of(indexes), 1);
    CHECK_EVENT(built, 0, true, LONG - 1);
    for (int tag = 0; tag < LONG; tag++)
        MPI_Cancel(&requests[tag]);
    MPI_Waitall(LONG, requests, MPI_STATUSES_IGNORE);
    CHECK(value_of(cancels) == LONG - 2 && cancelled->count == LONG - 2);
    CHECK_EVENT(cancelled, 3, id, 0, 4, 0);
    CHECK(value_of(length) == 0 && value_of(least) == 0 && value_of(most) == LONG);
}

static void test_the_unexpected_queue(void)
{
    const struct variable length = watch_variable("unexpected_length", LEVEL, self),
                          most = watch_variable("unexpected_length", HIGHWATERMARK, self),
                          bytes = watch_variable("unexpected_bytes", LEVEL, self),
                          most_bytes = watch_variable("unexpected_bytes", HIGHWATERMARK, self),
                          count = watch_variable("unexpected_messages", COUNTER, self);
    for (int tag = 0; tag < 5; tag++)
        arrive(self, tag, 100);
    const struct variable least = watch_variable("unexpected_length", LOWWATERMARK, self),
                          least_bytes = watch_variable("unexpected_bytes", LOWWATERMARK, self),
                          steps = watch_variable("unexpected_search_steps", AGGREGATE, self),
                          fruitless = watch_variable("fruitless_probes", COUNTER, self);
    take(self, 4);
    take(self, 2);
    CHECK_EQUAL(value_of(steps), 4 + 2);
    arrive(self, 9, 1);
    CHECK(value_of(length) == 4 && value_of(most) == 5 && value_of(least) == 3);
    CHECK(value_of(bytes) == 301 && value_of(most_bytes) == 500 && value_of(least_bytes) == 300);
    CHECK_EQUAL(value_of(count), 6);
    MPI_T_pvar_reset(fruitless.session, fruitless.handle);
    for (int tag = 0, found; tag < 5; tag++)
        MPI_Iprobe(0, tag, self, &found, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(fruitless), 2);
    for (int i = 0; i < 4; i++)
        take(self, MPI_ANY_TAG);
}

enum { LARGE = 1 << 20 };

static void pass(int bytes)
{
    static char out[LARGE], in[LARGE];
    MPI_Sendrecv(out, bytes, MPI_BYTE, 0, 1, in, LARGE, MPI_BYTE, 0, 1, self, MPI_STATUS_IGNORE);
}

static void test_protocols(void)
{
    const struct variable messages[] = {watch_variable("eager_messages", COUNTER, self),
                                        watch_variable("offered_messages", COUNTER, self),
                                        watch_variable("single_copy_messages", COUNTER, self),
                                        watch_variable("streamed_messages", COUNTER, self)},
                          bytes[] = {watch_variable("eager_bytes", AGGREGATE, self),
                                     watch_variable("offered_bytes", AGGREGATE, self),
                                     watch_variable("single_copy_bytes", AGGREGATE, self),
                                     watch_variable("streamed_bytes", AGGREGATE, self)};
    struct event_log *offered = watch_event("message_offered", self),
                     *copied = watch_event("message_copied", self),
                     *streamed = watch_event("message_streamed", self),
                     *sent = watch_event("send_completed", self),
                     *received = watch_event("receive_completed", self);
    pass(1000);
    CHECK_OK(write_setting("eager_limit", self, 999));
    pass(1000);
    CHECK_OK(write_setting("single_copy", self, false));
    pass(LARGE);
    const int expected[][2] = {{1, 1000}, {2, 1000 + LARGE}, {1, 1000}, {1, LARGE}};
    for (int i = 0; i < 4; i++)
        CHECK(value_of(messages[i]) == expected[i][0] && value_of(bytes[i]) == expected[i][1]);
    CHECK(offered->count == 2 && copied->count == 1 && streamed->count == 1);
    CHECK(sent->count == 3 && received->count == 3);
    CHECK_EVENT(offered, 1, id, 0, 1, LARGE, sent->elements[2][4]);
    CHECK_EVENT(copied, 0, id, 0, 1, 1000, received->elements[1][4]);
    CHECK_EVENT(streamed, 0, id, 0, 1, LARGE, received->elements[2][4]);
}

static void test_congestion(void)
{
    enum { BYTES = 900, COUNT = 40 };
    const struct variable memory = watch_variable("unexpected_memory", LEVEL, self),
                          used = watch_variable("unexpected_limit_used", PERCENTAGE, self),
                          state = watch_variable("congestion", STATE, self);
    struct event_log *begun = watch_event("congestion_begin", self),
                     *ended = watch_event("congestion_end", self);
    CHECK(value_of(memory) == 0 && value_of(used) == 0);
    arrive(self, 0, BYTES);
    const int each = (int)value_of(memory);
    CHECK(each > BYTES && each < BYTES + 256);
    CHECK_OK(write_setting("unexpected_limit", self, 4 * each));
    CHECK(value_of(used) == 0.25 && state_is(state, "clear"));
    int count = 1;
    while (count < COUNT && !begun->count)
        arrive(self, count++, BYTES);
    CHECK_EVENT(begun, 0, count * each, 4 * each);
    CHECK(value_of(memory) == count * each && value_of(used) == 1 && state_is(state, "congested"));
    while (count > 0)
        take(self, --count);
    CHECK_EVENT(ended, 0, 0, 4 * each);
    CHECK(state_is(state, "clear"));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_SELF, &self);
    id = id_of(self);
    test_by_peer();
    if (size_of(WORLD) == 1) { // or else other ranks' barrier would be among the messages
        test_the_life_of_a_message();
        test_the_posted_queue();
        test_the_unexpected_queue();
        test_protocols();
        test_congestion();
    }
    MPI_Comm_free(&self);
    MPI_T_finalize();
    MPI_Finalize();
}
