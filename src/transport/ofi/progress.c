// Moves the network's traffic. While the program's threads poll, the progress thread stands by on a
// timer, since watching the provider would wake it for each message.
#include "boot/directory.h"
#include "common/clock.h"
#include "common/standard_streams.h"
#include "internal.h"

#include <poll.h>
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define STANDBY_TIME (5 * MILLISECOND)
#define SHORTEST_RETRY_TIME MILLISECOND
#define LONGEST_RETRY_TIME (50 * MILLISECOND)

uint64_t program_poll_count;

// A hint that a thread of the program has polled since the progress thread last went to sleep.
static _Atomic bool program_polls;

// The progress thread's state.
static struct {
    int timer;
    int64_t wake_time, next_check;
    int64_t last_traffic;
    uint64_t messages_sent; // As of last_traffic.
    bool has_moved, is_standing_by, is_interrupted;
} background = {.timer = -1};

bool progress_timer_open(void)
{
    streams_reserve();
    background.wake_time = INT64_MAX;
    background.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    return background.timer >= 0;
}

void progress_timer_close(void)
{
    close(background.timer);
    background.timer = -1;
}

// Setting the timer also clears its last expiry.
void progress_wake_within(int64_t delay)
{
    const int64_t time = clock_now() + delay;
    if (background.timer < 0 || background.wake_time <= time)
        return;
    background.wake_time = time;
    const struct itimerspec once = {.it_value = {delay / SECOND, max64(delay % SECOND, 1)}};
    timerfd_settime(background.timer, 0, &once, NULL);
}

static void send_to_busy_peers(void)
{
    list_for_each_safe (link, &network.busy_peers) {
        if (peer_send_queued(container_of(link, struct peer, busy))) {
            list_remove(link);
            list_init(link);
        }
    }
}

void network_lock(void)
{
    lock_acquire_always(&network.lock);
}

// What is left to send must not wait for the program's next call.
void network_unlock(void)
{
    out_of_band_take_own();
    receive_update_pressure();
    if (unlikely(!list_is_empty(&network.busy_peers)))
        progress_wake_within(SHORTEST_RETRY_TIME);
    lock_release_always(&network.lock);
}

// Returns whether anything was sent or received.
static bool move_traffic(void)
{
    const uint64_t sent = load_relaxed(&network.counts.messages);
    send_to_busy_peers();
    const bool has_completions = fabric_poll();
    out_of_band_take_own();
    receive_update_pressure();
    send_to_busy_peers();
    return has_completions || load_relaxed(&network.counts.messages) != sent;
}

bool network_poll(void)
{
    if (!load_relaxed(&program_polls))
        store_relaxed(&program_polls, true);
    if (!lock_try_always(&network.lock))
        return false;
    program_poll_count++;
    const bool moved = network.is_open && move_traffic();
    background.has_moved |= moved;
    network_unlock();
    return moved;
}

void network_stop_polling(void)
{
    WITH_NETWORK_LOCKED();
    store_relaxed(&program_polls, false);
    if (background.is_standing_by)
        progress_wake_within(0);
}

// This avoids network_unlock, which sets the timer, as network_sleep picks a better time to retry.
void network_progress(void)
{
    network_lock();
    background.next_check = liveness_check();
    peers_read_addresses();
    background.has_moved |= move_traffic();
    lock_release_always(&network.lock);
}

// Hundreds of ranks that each polled every millisecond would leave their host no time for work. So
// the interval grows while there is no traffic, which adds at most an eighth to a wait.
static int64_t retry_time(void)
{
    const int64_t idle = clock_now() - background.last_traffic;
    return min64(max64(idle / 8, SHORTEST_RETRY_TIME), LONGEST_RETRY_TIME);
}

// Returns how long the thread may sleep. Without a descriptor it cannot sleep during a read, which
// shows no sign of its progress and moves only a few datagrams with each poll.
static int64_t time_to_sleep(void)
{
    const uint64_t sent = load_relaxed(&network.counts.messages);
    const bool has_moved = background.has_moved, has_descriptor = fabric_descriptor() >= 0;
    if (has_moved || sent != background.messages_sent)
        background.last_traffic = clock_now();
    background.messages_sent = sent;
    background.has_moved = false;
    background.is_standing_by = atomic_exchange(&program_polls, false);
    if (background.is_interrupted)
        return background.is_interrupted = false;
    if (!background.is_standing_by &&
        (has_moved || (has_descriptor ? !fabric_may_block() : reads_are_under_way())))
        return 0;
    const int64_t usual = background.is_standing_by ? STANDBY_TIME : background.next_check;
    const bool must_retry =
        !list_is_empty(&network.busy_peers) || (!has_descriptor && !background.is_standing_by);
    return must_retry ? min64(usual, retry_time()) : usual;
}

void network_sleep(int64_t limit, int descriptor)
{
    network_lock();
    const int64_t time = min64(limit, time_to_sleep());
    struct pollfd sources[] = {{background.timer, POLLIN},
                               {directory_descriptor(), POLLIN},
                               {background.is_standing_by ? -1 : fabric_descriptor(), POLLIN},
                               {descriptor, POLLIN}};
    if (time) {
        background.wake_time = INT64_MAX;
        progress_wake_within(time);
    }
    lock_release_always(&network.lock);
    if (time)
        poll(sources, length_of(sources), -1);
    else
        sched_yield();
}

void network_interrupt_sleep(void)
{
    WITH_NETWORK_LOCKED();
    background.is_interrupted = true;
    progress_wake_within(0);
}
