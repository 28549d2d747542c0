// The thread that moves the network's traffic while the program computes or sleeps. While another
// thread polls it only naps, since to watch the provider would wake it for each message.
#include "courier.h"

#include "boot/directory.h"
#include "boot/helper.h"
#include "common/standard_streams.h"
#include "fetch.h"
#include "inward.h"
#include "net.h"
#include "review.h"
#include "state.h"
#include "traffic.h"

#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define NAP (5 * MILLISECOND)
#define LONGEST_RETRY_TIME (50 * MILLISECOND)
#define NEVER INT64_MAX

_Atomic bool courier_is_relieved;

static struct {
    pthread_t thread;
    int timer; // -1 while there is no courier
    int64_t wake_time;
    bool is_napping, must_stop;
} courier = {.timer = -1};

void courier_call(int64_t delay)
{
    const int64_t time = clock_now() + delay;
    if (courier.timer < 0 || courier.wake_time <= time)
        return;
    courier.wake_time = time;
    const struct itimerspec once = {.it_value = {delay / SECOND, max64(delay % SECOND, 1)}};
    timerfd_settime(courier.timer, 0, &once, NULL);
}

void net_hand_over(void)
{
    lock_acquire_always(&net_lock);
    store_relaxed(&courier_is_relieved, false);
    if (courier.is_napping)
        courier_call(0);
    lock_release_always(&net_lock);
}

// Hundreds of ranks that each looked every millisecond would leave their host no time for work.
// This adds at most an eighth to a wait.
static int64_t retry_time(void)
{
    return min64(max64(traffic_time_at_rest() / 8, RETRY_TIME), LONGEST_RETRY_TIME);
}

// A new setting of the timer also clears its last ring.
static void rest(int64_t longest, int provider)
{
    struct pollfd sources[] = {{.fd = courier.timer, .events = POLLIN},
                               {.fd = directory_descriptor(), .events = POLLIN},
                               {.fd = provider, .events = POLLIN}};
    courier.wake_time = NEVER;
    courier_call(traffic_is_held_up() ? min64(longest, retry_time()) : longest);
    lock_release_always(&net_lock);
    poll(sources, length_of(sources), -1);
    lock_acquire_always(&net_lock);
    if (sources[1].revents)
        peers_read_cards();
}

static void let_others_in(void)
{
    lock_release_always(&net_lock);
    sched_yield();
    lock_acquire_always(&net_lock);
}

// The core consumes packets with no word to us, and their sender may be waiting for the room.
static int64_t longest_watch(int64_t until_review)
{
    return fabric_descriptor() < 0 ? retry_time() : inward_is_watching() ? NAP : until_review;
}

// A remote write shows no sign of its progress, and moves only a few datagrams with each look.
static bool may_rest(void)
{
    return fabric_descriptor() < 0 ? !fetches_are_under_way() : fabric_may_block();
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "lucid-network");
    lock_acquire_always(&net_lock);
    while (!courier.must_stop) {
        const int64_t until_review = review_if_due();
        const bool moved = traffic_move();
        courier.is_napping = atomic_exchange(&courier_is_relieved, false);
        if (courier.is_napping)
            rest(NAP, -1);
        else if (moved || !may_rest())
            let_others_in();
        else
            rest(longest_watch(until_review), fabric_descriptor());
    }
    lock_release_always(&net_lock);
    return NULL;
}

bool courier_start(void)
{
    if (courier.timer >= 0)
        return true;
    lock_acquire_always(&net_lock);
    courier.must_stop = false;
    courier.wake_time = NEVER;
    streams_reserve();
    courier.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    const bool has_started = courier.timer >= 0 && helper_start(&courier.thread, run, NULL);
    if (!has_started && courier.timer >= 0) {
        close(courier.timer);
        courier.timer = -1;
    }
    lock_release_always(&net_lock);
    return has_started;
}

void courier_stop(void)
{
    if (courier.timer < 0)
        return;
    lock_acquire_always(&net_lock);
    courier.must_stop = true;
    courier_call(0);
    lock_release_always(&net_lock);
    pthread_join(courier.thread, NULL);
    lock_acquire_always(&net_lock);
    close(courier.timer);
    courier.timer = -1;
    lock_release_always(&net_lock);
}
