// Takes the job's files and standard input back to the checkpoint, or calls give_up before it has
// changed any. All three functions are collective over the nodes.
#pragma once

#include "rebuild.h"

// Waits until the saved job has ended, and updates the manifest's paths if a folder was moved.
void rewind_prepare(const struct restore_order *options);
// Rolls the files back. Call it once the checkpoint has been verified.
void rewind_files(struct rebuild *rebuild);
// Has the job's changes recorded from here on. Call it once the processes are rebuilt.
void rewind_resume(const struct rebuild *rebuild);
