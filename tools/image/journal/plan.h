// Works out what it takes to put each path of a history back as it was. It changes nothing.
#pragma once

#include "history.h"
#include "state.h"

// The bytes from `start` to `end` of a file are in `copy`, from `offset` on.
struct piece {
    char *copy;
    int64_t start, end, offset;
};

struct step {
    const char *path, *target; // the second is that of a symbolic link
    struct file_state wanted;
    struct file_facts present;
    bool was_open;

    // For a regular file, from the last bytes to the first. Those below `intact` were never
    // changed: they are in `link` if there is one, and else still in the file of that name.
    TABLE_OF(struct piece) pieces;
    int64_t intact;
    char *link;
    bool is_detached; // the name may have passed to another file

    bool is_skipped;       // it is not the job's to put back
    bool removes, creates; // what has the name now, and what is to have it
    bool keeps_mode;       // the job has not changed it
};

struct plan {
    TABLE_OF(struct step) steps; // by path, so a folder comes before what is in it
    char *objection;             // NULL, or the first reason to refuse; a sentence
    int objections;
};

// If there are objections, the steps do what can be done regardless.
void plan_make(struct plan *plan, const struct history *history);
const struct step *plan_find(const struct plan *plan, const char *path);
void plan_free(struct plan *plan);
