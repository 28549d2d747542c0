// Checks that a saved process can run on this machine's processor and kernel.
#pragma once

#include "image/store/manifest.h"

// Records the features of the processor, and the vDSO of the kernel.
void machine_describe(struct manifest *manifest);
// Calls give_up, naming the difference, if the job cannot run here.
void machine_check(const struct manifest *manifest);

// Reads the processor's cycle counter, so that a restart can tell how far it has jumped.
int64_t machine_cycles(void);
