// The shared file pointer. Any rank moves it, whatever the others are doing.
#pragma once

#include "io/file.h"

// Both are collective. Closing comes after a call that shows all ranks to be done with it.
int shared_pointer_open(struct file *file, int64_t offset);
void shared_pointer_close(struct file *file);

// Returns where it was.
int64_t shared_pointer_add(struct file *file, int64_t distance);
// Collective, after a call that shows all ranks to be done with the old value. Rank 0's offset
// counts.
int shared_pointer_set(struct file *file, int64_t offset);
// Collective: moves it past so many elementary types of each rank, and finds where ours start.
int shared_pointer_divide(struct file *file, int64_t length, int64_t *offset);
