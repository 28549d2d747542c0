// Keeps what a restart takes from the job's files, for the user to look at or delete. Each restart
// has a numbered folder in DIR/set-aside, in which a file has its whole old path.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SET_ASIDE_FOLDER "set-aside"

struct set_aside {
    const char *home;
    int folder, number; // both are 0 until the first file
    uint64_t files;
};

// All of these give up if they cannot.

// Removes the name of anything but a folder. `copy`, unless NULL, has the same contents already.
void set_aside_file(struct set_aside *aside, const char *path, const char *copy);
// Leaves the file as it is, and keeps its bytes from `start` on. `copy` is as above.
void set_aside_bytes(struct set_aside *aside, const char *path, int64_t start, const char *copy);
