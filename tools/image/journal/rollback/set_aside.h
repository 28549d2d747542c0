// Keeps the data that a rollback removes from the job's files, for the user to inspect or delete.
// Each restart has a numbered folder in DIR/set-aside, in which a file has its whole old path.
#pragma once

#include "image/store/directory.h"

struct set_aside {
    const char *home;
    int folder, number; // both are 0 until the first file
    uint64_t files;
};

// Both call give_up on failure. The first moves anything but a folder. The second leaves the file
// as it is, and keeps its bytes from `start` on. `copy`, unless NULL, already has those bytes.
void set_aside_file(struct set_aside *aside, const char *path, const char *copy);
void set_aside_bytes(struct set_aside *aside, const char *path, int64_t start, const char *copy);
