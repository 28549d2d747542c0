// The shared file pointer. A rank can move it while others are outside MPI. Private to this folder.
#pragma once

#include "io/file.h"

// Both are collective. Before closing, synchronize so that no rank still uses the pointer.
int shared_pointer_open(struct file *file, int64_t offset);
void shared_pointer_close(struct file *file);

// Atomically moves the pointer, and sets `before` to its old value.
int shared_pointer_add(struct file *file, int64_t distance, int64_t *before);
// Collective; rank 0's `offset` counts. Synchronize first, so that no rank needs the old value.
int shared_pointer_set(struct file *file, int64_t offset);
// Collective. Reserves `length` etypes for each rank in rank order, and returns this rank's start.
int shared_pointer_add_ordered(struct file *file, int64_t length, int64_t *offset);
