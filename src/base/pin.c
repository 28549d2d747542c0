// Takes a pin, which delays a checkpoint until it is dropped: see common/pin.h.
#include "common/pin.h"

#include "common/clock.h"
#include "os/os.h"

struct pins pins;
_Atomic uint32_t restart_count;

struct pins *pin_take(void)
{
    while (unlikely(atomic_load(&pins.refused)))
        futex_wait(&pins.refused, true, MILLISECOND);
    // If the launcher refuses pins between the test and this addition, it only waits or retries.
    atomic_fetch_add(&pins.held, 1);
    return &pins;
}
