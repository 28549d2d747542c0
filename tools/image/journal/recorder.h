// The recorder: threads that write a node's file journal, from the job's first checkpoint on.
//
// They run in the ranks' parent process, since Yama lets only an ancestor read the memory of the
// ranks' children. A filtered process cannot change any file without them, so they must outlive it.
#pragma once

#include "router.h"

// Starts the recorder, or only updates `place`. Returns an errno: EADDRINUSE if the job has two.
int recorder_start(struct recorder_place place);
// For a program without a launcher: starts the recorder as a process that lasts as long as it does.
int recorder_start_detached(uint64_t lineage);

// Notes that the job is being ended, so that a restart waits for that instead of refusing.
void recorder_note_ending(bool is_by_signal);
// Whether any process has the recorder's seccomp filter.
bool recorder_is_in_use(void);
void recorder_await_idle(void);
// `has_ended` says that the job has no process left, on any node.
void recorder_stop(bool has_ended);
