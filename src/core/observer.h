// How the layer that observes a job hears from those below it. It sets these before main.
#pragma once

#include "core/progress.h"

// A wait is of no interest to the observer until its thread has slept this long.
#define DOZE_AFTER (100 * MILLISECOND)

struct observer {
    void (*opened)(void); // MPI is in use, and was not
    void (*closed)(void); // and now it is not

    // The thread has polled everything, in vain, and is about to sleep on this ticket once more.
    void (*dozing)(const struct wait *wait, uint32_t ticket);
    // After that, something has happened.
    void (*roused)(void);
};

extern struct observer observer;
