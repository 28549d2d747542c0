// The recorder: threads that write a node's file journal, from the job's first checkpoint on.
//
// They run in the parent of the ranks, since Yama lets only an ancestor read the memory of the
// ranks' children. A process under the filter cannot change any file without them, so they must
// outlive it.
#pragma once

#include "router.h"

// Starts it, or tells it its place anew. Returns an errno: EADDRINUSE if this job has one already.
int recorder_start(struct recorder_place place);
// For a program with no launcher: it runs in a process of its own, for as long as the program does.
int recorder_start_detached(uint64_t lineage);

// The job's processes are being ended, so a restart had better wait than refuse.
void recorder_note_ending(bool is_by_signal);
// Whether any process is under its filter.
bool recorder_is_in_use(void);
void recorder_await_idle(void);
// `has_ended` says that the job has no process left, on any node.
void recorder_stop(bool has_ended);
