// Sleeping on a word of memory, private or shared between processes.
#pragma once

#include "common/compiler.h"

#define FUTEX_FOREVER (-1)

// Sleeps if the word still has that value, for at most `nanoseconds`. It may return early.
void futex_wait(_Atomic uint32_t *word, uint32_t value, int64_t nanoseconds);
void futex_wake(_Atomic uint32_t *word, int sleepers);
