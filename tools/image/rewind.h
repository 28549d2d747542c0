// A restart's dealings with the job's files and its standard input: it takes them back to the
// checkpoint, or gives up before it has changed any. All nodes make these calls together.
#pragma once

#include "rebuild.h"

// Waits for the saved job to be gone, and follows a folder that has been moved.
void rewind_prepare(const struct restore_order *order);
// Once the checkpoint has been verified.
void rewind_files(struct rebuild *rebuild);
// Once the processes are whole: has their changes recorded from here on.
void rewind_resume(const struct rebuild *rebuild);
