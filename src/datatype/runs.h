// Walks the runs of bytes in an array of items, in the order of the packed form:
//
//     struct walk walk;
//     walk_start(&walk, type, offset, bytes);
//     for (struct runs runs; walk_next(&walk, &runs);)
//         ...
//     walk_end(&walk);
#pragma once

#include "type.h"

// `count` runs of `length` bytes, `stride` apart; the first is `offset` bytes into the buffer.
struct runs {
    int64_t offset, length;
    int64_t count, stride;
};

// The position of a walk in one list of pieces.
struct walk_level {
    const struct piece *piece, *last;
    int64_t copy;
    int64_t origin; // the address that the list's offsets are relative to
};

// A walk points into itself, so it must not be copied.
struct walk {
    struct walk_level *level; // the innermost, whose piece is a run
    int64_t skip;             // bytes of that run that were walked already
    int64_t left;             // bytes still to walk
    struct piece top;         // one item, or all of them if they are one loop
    int64_t item_stride;      // from one `top` to the next
    struct walk_level *levels, few_levels[8];
};

// Starts a walk over `bytes` bytes of the packed form, from `offset`. Finding that offset takes a
// binary search at each level of the layout.
void walk_start(struct walk *walk, const struct datatype *type, int64_t offset, int64_t bytes);
// The same for any layout, whose items are `extent` apart.
void walk_start_layout(struct walk *walk, const struct piece *layout, int64_t extent,
                       int64_t offset, int64_t bytes);
void walk_end(struct walk *walk);

// Moves on to the next run, once all copies of the current piece have been walked.
void walk_leave_piece(struct walk *walk);

// How many whole copies of the level's piece are yet to be walked.
static inline int64_t walk_whole_copies(const struct walk *walk, const struct walk_level *level)
{
    const int64_t copies = level->piece->count - level->copy;
    return copies * level->piece->size <= walk->left ? copies : walk->left / level->piece->size;
}

static inline int64_t walk_position(const struct walk_level *level)
{
    return level->origin + level->piece->offset + level->copy * level->piece->stride;
}

// Returns false at the end. Runs are never empty, and those of two calls may be adjacent.
static always_inline bool walk_next(struct walk *walk, struct runs *runs)
{
    if (!walk->left)
        return false;
    struct walk_level *level = walk->level;
    const struct piece *piece = level->piece;
    *runs = (struct runs){walk_position(level) + walk->skip, piece->size, 1, piece->stride};
    if (unlikely(walk->skip || walk->left < piece->size)) {
        runs->length = min64(piece->size - walk->skip, walk->left);
        walk->skip = 0;
    } else {
        runs->count = walk_whole_copies(walk, level);
    }
    walk->left -= runs->count * runs->length;
    level->copy += runs->count;
    if (level->copy < piece->count || !walk->left)
        return true;
    if (piece < level->last && !piece[1].inner) {
        level->piece++;
        level->copy = 0;
    } else {
        walk_leave_piece(walk);
    }
    return true;
}

// If many whole copies of a list of plain runs come next, consumes them all and returns the list;
// `rows` then describes the copies as if each were one run. Otherwise returns NULL.
const struct list_of_pieces *walk_next_rows(struct walk *walk, struct runs *rows);
