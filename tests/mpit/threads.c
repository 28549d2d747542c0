// Sixteen threads under each granularity and kind of lock, while a signal handler reads variables
// at 10 kHz, callbacks of each level take events, and another thread makes and frees handles.
// RUN: ranks=1,2 threads
// RUN: ranks=2 threads LUCID_LOCK_GRANULARITY=lockfree LUCID_EVENT_BUFFER=2
// RUN: ranks=1 threads LUCID_LOCK_GRANULARITY=lockfree LUCID_LOCK_KIND=fair LUCID_RING_CELLS=4
// RUN: ranks=2 threads LUCID_LOCK_GRANULARITY=brief LUCID_LOCK_KIND=pthread
// RUN: ranks=2 threads LUCID_LOCK_GRANULARITY=global LUCID_SPIN_TIME=0
// RUN: ranks=1 threads LUCID_LOCK_GRANULARITY=global LUCID_LOCK_KIND=fair
#include "watch.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { THREADS = 16, ROUNDS = 40, WINDOW = 4, MESSAGES = THREADS * ROUNDS * WINDOW };
// A counter that starts here carries into its upper half, where a torn read would show.
#define BASE (0x100000000ULL - MESSAGES / 2)

static MPI_Comm comms[THREADS];
static struct variable sent, bytes, most, lock_time;
static _Atomic int samples;
static _Atomic bool is_over;

static unsigned long long read_whole(const struct variable *variable)
{
    unsigned long long value;
    CHECK_OK(MPI_T_pvar_read(variable->session, variable->handle, &value));
    return value;
}

static void sample(int signal)
{
    static _Atomic unsigned long long seen = BASE;
    const unsigned long long before = seen, now = read_whole(&sent);
    CHECK(now >= before && now <= BASE + MESSAGES);
    seen = now;
    CHECK(read_whole(&bytes) % sizeof(long) == 0 && read_whole(&most) <= THREADS * WINDOW);
    CHECK(value_of(lock_time) >= 0 && value_of(lock_time) < 3600);
    CHECK_OK(MPI_T_pvar_reset(most.session, most.handle));
    samples++;
}

// With one tag, the order of a thread's messages shows whether its operations kept their order.
static void *exchange(void *argument)
{
    const int tag = (int)(intptr_t)argument, peer = size_of(WORLD) - 1 - rank_in(WORLD);
    for (long round = 0; round < ROUNDS; round++) {
        MPI_Comm comm = round % 4 ? WORLD : comms[tag];
        MPI_Request requests[2 * WINDOW];
        long out[WINDOW], in[WINDOW];
        for (int i = 0; i < WINDOW; i++) {
            out[i] = round * WINDOW + i;
            (i == 2 ? MPI_Issend : MPI_Isend)(&out[i], 1, MPI_LONG, peer, tag, comm, &requests[i]);
        }
        for (int i = 0; i < WINDOW; i++)
            MPI_Irecv(&in[i], 1, MPI_LONG, peer, tag, comm, &requests[WINDOW + i]);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        CHECK(memcmp(in, out, sizeof in) == 0);
    }
    return NULL;
}

struct listener {
    MPI_T_event_registration registration;
    _Atomic long seen, dropped;
    _Atomic int freed;
};

static void count(MPI_T_event_instance event, MPI_T_event_registration registration,
                  MPI_T_cb_safety safety, void *user_data)
{
    static int unguarded; // the thread sanitizer checks that these callbacks take turns
    struct listener *listener = user_data;
    CHECK(!listener->freed);
    listener->seen++;
    if (safety < MPI_T_CB_REQUIRE_THREAD_SAFE)
        CHECK(++unguarded == 1 && --unguarded == 0);
}

static void count_dropped(MPI_Count dropped, MPI_T_event_registration registration, int source,
                          MPI_T_cb_safety safety, void *listener)
{
    ((struct listener *)listener)->dropped += dropped;
}

static void note_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety,
                       void *listener)
{
    ((struct listener *)listener)->freed++;
}

static void listen_for_matches(struct listener *listener, MPI_T_cb_safety safety)
{
    *listener = (struct listener){.registration = register_for("message_matched", WORLD)};
    CHECK_OK(MPI_T_event_set_dropped_handler(listener->registration, count_dropped));
    CHECK_OK(MPI_T_event_register_callback(listener->registration, safety, MPI_INFO_NULL, listener,
                                           count));
}

static void *come_and_go(void *unused)
{
    while (!is_over) {
        struct listener listener;
        struct variable variable = watch_variable("posted_length", HIGHWATERMARK, WORLD);
        listen_for_matches(&listener, MPI_T_CB_REQUIRE_THREAD_SAFE);
        usleep(200);
        CHECK_OK(MPI_T_pvar_session_free(&variable.session));
        CHECK_OK(MPI_T_event_handle_free(listener.registration, &listener, note_freed));
        while (!listener.freed)
            usleep(100);
    }
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[THREADS], visitor;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = sample, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    pthread_create(&visitor, NULL, come_and_go, NULL);
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)i);
    sigset_t alarm; // so that it interrupts those who are in MPI
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    is_over = true;
    pthread_join(visitor, NULL);
    signal(SIGALRM, SIG_IGN);
}

int main(int argc, char **argv)
{
    static const MPI_T_cb_safety levels[] = {MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                             MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};
    struct listener listeners[3];
    setenv("LUCID_SPIN_TIME", "20us", false); // there are more threads than processors
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    sent = watch_variable("sent_messages", COUNTER, WORLD);
    bytes = watch_variable("received_bytes", AGGREGATE, WORLD);
    most = watch_variable("unexpected_length", HIGHWATERMARK, WORLD);
    lock_time = watch_variable("lock_wait_time", TIMER, WORLD);
    CHECK_OK(MPI_T_pvar_write(sent.session, sent.handle, &(unsigned long long){BASE}));
    for (int i = 0; i < 3; i++)
        listen_for_matches(&listeners[i], levels[i]);
    run_threads();
    CHECK(samples > 0 && read_whole(&sent) == BASE + MESSAGES);
    CHECK_EQUAL(read_whole(&bytes), MESSAGES * sizeof(long));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(MPI_T_event_handle_free(listeners[i].registration, &listeners[i], note_freed));
        CHECK_EQUAL(listeners[i].seen + listeners[i].dropped, MESSAGES);
        CHECK(listeners[i].freed == 1 && (!listeners[i].dropped || getenv("LUCID_EVENT_BUFFER")));
    }
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    MPI_T_finalize();
    MPI_Finalize();
}
