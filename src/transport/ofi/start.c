// Opens the network, and closes it around a checkpoint.
#include "base/exit.h"
#include "base/fatal.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "boot/directory.h"
#include "boot/helper.h"
#include "courier.h"
#include "descriptors.h"
#include "fetch.h"
#include "mpit/counters.h"
#include "state.h"
#include "traffic.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct lock net_lock = LOCK_INIT(network);
bool net_is_open, net_has_taken_leave;
_Atomic bool net_is_on;
struct net_counts net_counts;
void (*net_before_start)(void);

// It is held while the courier starts and stops, which the network's own lock cannot be.
static struct lock life_lock = LOCK_INIT(network);
static _Atomic uint32_t is_paused;
static _Atomic bool is_exiting;

// The provider may have threads.
static const char *open_fabric(struct boot_card *card)
{
    STARTING_BYSTANDERS();
    return fabric_open(&traffic_listener, card);
}

static void start_courier(void)
{
    if (!courier_start())
        fatal(1, "cannot start the network's thread: %s; see ulimit -u and -n", strerror(errno));
}

static const char *open_network(void)
{
    static uint32_t openings;
    struct boot_card card = {.job_id = boot.job_id, .rank = boot.rank, .opening = ++openings};
    gethostname(card.host, sizeof card.host - 1);
    descriptors_make_room();
    const char *problem = open_fabric(&card);
    if (problem)
        return problem;
    problem = directory_publish(&card);
    if (problem) {
        fabric_stop();
        fabric_close();
        return problem;
    }
    lock_acquire_always(&net_lock);
    peers_start_over(card.opening);
    net_is_open = true;
    lock_release_always(&net_lock);
    start_courier();
    return NULL;
}

// libfabric takes itself apart in a destructor, and neither the courier nor a checkpoint may be
// inside it then. The network itself stays open, since a later exit handler may still call MPI.
static void prepare_for_exit(bool stops_courier)
{
    if (!boot_is_rank() || !net_is_on)
        return;
    lock_acquire_always(&life_lock);
    while (is_paused) {
        lock_release_always(&life_lock);
        futex_wait(&is_paused, true, SECOND);
        lock_acquire_always(&life_lock);
    }
    is_exiting = true;
    if (stops_courier)
        courier_stop();
    lock_release_always(&life_lock);
}

// If MPI is still in use, a later handler or a destructor may finalize it, which needs the courier.
static void begin_exit(void)
{
    prepare_for_exit(!boot_is_active());
}

after_main static void end_exit(void)
{
    prepare_for_exit(true);
}

void net_notice_finalize(void)
{
    if (is_exiting)
        begin_exit();
}

const char *net_start(void)
{
    if (net_before_start)
        net_before_start();
    lock_acquire_always(&life_lock);
    const char *problem = net_is_on || is_paused ? NULL : open_network();
    if (!problem && !atomic_exchange(&net_is_on, true))
        atexit(begin_exit);
    if (is_exiting)
        start_courier();
    lock_release_always(&life_lock);
    return problem;
}

static void close_network(void)
{
    courier_stop();
    lock_acquire_always(&net_lock);
    if (net_is_open) {
        net_is_open = false;
        directory_withdraw();
        fabric_stop();
        fetches_abandon();
        fabric_close();
    }
    lock_release_always(&net_lock);
}

// The sockets of a rank that is exiting keep the job from being saved, until it has gone.
void net_pause(void)
{
    lock_acquire_always(&life_lock);
    is_paused = !is_exiting;
    if (is_paused)
        close_network();
    lock_release_always(&life_lock);
}

void net_resume(void)
{
    lock_acquire_always(&life_lock);
    const char *problem = is_paused && net_is_on ? open_network() : NULL;
    is_paused = false;
    lock_release_always(&life_lock);
    futex_wake(&is_paused, 1);
    if (problem)
        fatal(1, "after a checkpoint, %s", problem);
}

#define NETWORK_PROBE(name)                                  \
    uint64_t probe_network_##name(void *object, int element) \
    {                                                        \
        return load_relaxed(&net_counts.name);               \
    }

NETWORK_PROBE(peers)
NETWORK_PROBE(look_ups)
NETWORK_PROBE(messages)
NETWORK_PROBE(bytes)
NETWORK_PROBE(fetched_bytes)
NETWORK_PROBE(dropped)
