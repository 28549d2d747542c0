// Passes each message of deadlock detection to its handler.
#include "observe/deadlock_messages.h"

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
    network_set_out_of_band_handler(handle_message);
}
