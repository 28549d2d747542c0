// Plans the rollback: what it takes to restore each path of a history. Planning changes no file.
#pragma once

#include "history.h"
#include "image/journal/state.h"

// The bytes from `start` to `end` of a file are in `copy`, from `offset` on.
struct piece {
    char *copy;
    int64_t start, end, offset;
};

// The plan for one path.
struct step {
    const char *path, *target; // `target` is that of a symbolic link
    struct file_state wanted;
    struct file_facts present;
    bool was_open;

    // The copies that restore a regular file, from its last bytes to its first. The bytes below
    // `intact` were never changed: they are in `link` if that is set, and else still at `path`.
    TABLE_OF(struct piece) pieces;
    int64_t intact;
    char *link;
    bool is_detached; // the name may have passed to another file

    bool is_skipped;       // the path is left as it is
    bool removes, creates; // the present file is removed; the wanted one is created
    bool keeps_mode;       // the job has not changed the mode
};

struct plan {
    TABLE_OF(struct step) steps; // by path, so a folder comes before what is in it
    char *objection;             // NULL, or a sentence with the first reason to refuse the restart
    int objections;
};

// Even with objections, the steps restore as much as they can, for --force.
void plan_make(struct plan *plan, const struct history *history);
const struct step *plan_find(const struct plan *plan, const char *path);
void plan_free(struct plan *plan);
