// Opens the network, and suspends and closes it for a checkpoint.
#include "boot/boot.h"
#include "boot/directory.h"
#include "boot/threads.h"
#include "common/clock.h"
#include "internal.h"
#include "mpit/counters.h"

#include <assert.h>
#include <unistd.h>

#define LONGEST_WAIT_FOR_EVENTS (100 * MILLISECOND)

_Atomic bool ofi_was_opened;

static const char *open_endpoint(void)
{
    static const struct fabric_callbacks callbacks = {receive_message, send_ended,
                                                      read_take_remote_data};
    network.address = (struct boot_address){.job_id = boot.job_id, .rank = boot.rank};
    gethostname(network.address.host, sizeof network.address.host - 1);
    descriptors_make_room();
    STARTING_PASSIVE_THREADS(); // The provider may start threads.
    const char *problem = fabric_open(&callbacks, &network.address);
    if (problem || progress_timer_open())
        return problem;
    fabric_stop();
    fabric_close();
    return "cannot make a timer for the network; see ulimit -n";
}

// A provider that is closed loses the memory of the connection requests that it has queued. RxM
// looks at that queue only every 10 ms, however often it is polled.
static void let_provider_handle_events(void)
{
    const int64_t deadline = clock_now() + LONGEST_WAIT_FOR_EVENTS;
    while (fabric_descriptor() >= 0 && !fabric_may_block() && clock_now() < deadline)
        if (!fabric_poll())
            usleep(200);
}

static void close_endpoint(void)
{
    let_provider_handle_events();
    directory_withdraw();
    progress_timer_close();
    fabric_stop();
    writes_abandon();
    fabric_close();
    network.is_open = false;
    peer_for_each (peer) {
        assert(list_is_empty(&peer->requested_reads));
        peer->address_epoch = 0;
        peer->sends_in_flight = 0;
        peer->is_connected = peer->must_send_status = false;
    }
}

// The endpoint is still open if the checkpoint was called off. The peers that know us as suspended
// are then told of the new epoch.
static const char *open_locked(void)
{
    const char *problem = network.is_open ? NULL : open_endpoint();
    if (problem)
        return problem;
    directory_withdraw();
    peers_forget_look_ups();
    network.address.opening = network.epoch + 1;
    problem = directory_publish(&network.address);
    if (problem) {
        close_endpoint();
        return problem;
    }
    network.epoch++;
    network.is_open = true;
    network.is_awaited = false; // The checkpoint may have been called off during its drain.
    store_relaxed(&ofi_was_opened, true);
    peer_for_each (peer) {
        peer->must_send_status |= peer->is_connected;
        peer->was_asked_for_epoch = false;
        peer->silence = 0;
        peer_mark_busy(peer);
    }
    return NULL;
}

const char *network_open(void)
{
    WITH_NETWORK_LOCKED();
    assert(network_is_suspended());
    return open_locked();
}

void network_suspend(void)
{
    WITH_NETWORK_LOCKED();
    assert(!network_is_suspended());
    network.epoch++;
    peer_for_each (peer) {
        peer->must_send_status = peer->wants_reply = peer->is_connected;
        peer_mark_busy(peer);
    }
    progress_wake_within(0);
}

void network_close(void)
{
    WITH_NETWORK_LOCKED();
    assert(network_is_suspended());
    close_endpoint();
}

#define NETWORK_PROBE(name)                                  \
    uint64_t probe_network_##name(void *object, int element) \
    {                                                        \
        return load_relaxed(&network.counts.name);           \
    }

NETWORK_PROBE(peers)
NETWORK_PROBE(look_ups)
NETWORK_PROBE(messages)
NETWORK_PROBE(bytes)
NETWORK_PROBE(fetched_bytes)
NETWORK_PROBE(dropped)
