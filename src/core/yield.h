// Letting others use the processor while a thread waits. Private to this folder.
//
// Ranks that wait for each other hand a processor back within microseconds. Beside a process that
// only computes, each yield costs a whole time slice. Sleeping is then better, since a sleeper gets
// the processor back as soon as it is woken.
#pragma once

#include "common/compiler.h"

// Whether recent yields were too slow to try another now.
bool yield_is_costly(int64_t now);
void yield_processor(int64_t now);
// Spends a moment of a wait that has made no progress since `idle_since`. Returns false if the
// thread should sleep instead.
bool yield_while_idle(int64_t now, int64_t idle_since);
