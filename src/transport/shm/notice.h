// What a process shows to those who watch it: the other ranks, and tools. It is part of the
// mailbox, on a cache line that no message touches. Only src/observe writes it.
#pragma once

#include "common/compiler.h"

#define SPELL_FOR_EVER UINT64_MAX

struct notice {
    uintptr_t roots; // where the process keeps its `struct roots`

    // For the proof of a deadlock. Every access is sequentially consistent.
    _Atomic uint64_t spell;  // odd while all its threads are blocked; it changes if anything moves
    _Atomic uint64_t checks; // how often each of them has looked again, in vain
    _Atomic uint64_t rescuers; // the offset of a bitmap: the ranks that could end this spell
    _Atomic bool is_deadlocked;
    _Atomic bool has_spoken; // rank 0's serves the job: some rank has announced a deadlock

    _Atomic uint64_t dossier; // its offset, if the process records anything
};
