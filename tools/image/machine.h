// What a saved process assumes of its machine.
#pragma once

#include "manifest.h"

// Records the features of the processor, and the vDSO of the kernel.
void machine_describe(struct manifest *manifest);
// Gives up, naming the difference, unless the job can run here.
void machine_check(const struct manifest *manifest);

int64_t machine_cycles(void);
