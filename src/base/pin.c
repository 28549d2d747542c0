// Keeps checkpoints away for a moment.
#include "common/pin.h"

#include "base/futex.h"
#include "common/clock.h"

struct pins pins;
_Atomic uint32_t restart_count;

struct pins *pin_take(void)
{
    while (unlikely(atomic_load(&pins.refused)))
        futex_wait(&pins.refused, true, MILLISECOND);
    // Those who slip past a refusal here only make the launcher wait, or try again.
    atomic_fetch_add(&pins.held, 1);
    return &pins;
}
