// Keeps the data that a rollback removes from the job's files, for the user to inspect or delete.
// Each restart has a numbered folder in DIR/set-aside, in which a file has its whole old path.
#pragma once

#include "image/store/directory.h"

struct set_aside {
    const char *home;
    int folder, number; // both are 0 until the first file
    uint64_t files;
};

// Both call give_up on failure.

// Moves anything but a folder. `copy`, unless NULL, is a file that already has the same contents.
void set_aside_file(struct set_aside *aside, const char *path, const char *copy);
// Leaves the file as it is, and keeps its bytes from `start` on. `copy` is as above.
void set_aside_bytes(struct set_aside *aside, const char *path, int64_t start, const char *copy);
