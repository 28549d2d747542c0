// Carries the messages of deadlock detection. No other file of this layer uses the network.
#include "observe/deadlock_messages.h"

#include "transport/ofi/aside.h"
#include "transport/ofi/net.h"

static_assert(LARGEST_MESSAGE - LARGEST_ASIDE <= 0, "the transport must carry them whole");

void deadlock_send(int rank, const void *message, size_t size)
{
    assert(size <= LARGEST_MESSAGE);
    aside_send(rank, message, size);
}

void message_lock(void)
{
    aside_lock();
}

void message_unlock(const int *unused)
{
    aside_unlock(unused);
}

bool rank_is_known_to_have_ended(int rank)
{
    return peer_is_known_to_have_ended(rank);
}

bool network_is_idle(void)
{
    return !net_is_on || net_is_quiet();
}

static bool handle_message(int from, const void *bytes, size_t size)
{
    if (from >= boot.size || size < sizeof(struct status_request))
        return false;
    switch (*(const uint32_t *)bytes) {
    case DEADLOCK_UPDATE:
        return boot.rank == COORDINATOR && coordinator_handle_update(from, bytes, size);
    case DEADLOCK_REQUEST:
        return deadlock_handle_request(bytes, size);
    case DEADLOCK_RESULT:
        return deadlock_handle_result(bytes, size);
    case DEADLOCK_FRAGMENT:
        return deadlock_handle_fragment(from, bytes, size);
    default:
        return false;
    }
}

before_main static void register_handler(void)
{
    aside_heard = handle_message;
}
