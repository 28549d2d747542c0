// Seeks in a layout, and moves between its levels.
#include "runs.h"

#include "base/fatal.h"

#include <stdlib.h>

// The piece that holds the byte at that offset in the list's packed form.
static const struct piece *find_piece(const struct list_of_pieces *list, int64_t offset)
{
    const struct piece *first = list->pieces;
    for (int64_t length = list->length; length > 1;) {
        const int64_t middle = length / 2;
        first += first[middle].before <= offset ? middle : 0;
        length -= middle;
    }
    return first;
}

// Descends to the run that holds the byte at `offset` in the current copy of the current piece.
static void descend(struct walk *walk, int64_t offset)
{
    struct walk_level *level = walk->level;
    for (const struct list_of_pieces *list; (list = level->piece->inner); level++) {
        level[1] = (struct walk_level){list->pieces, list->pieces + list->length - 1, 0,
                                       walk_position(level)};
        if (offset) {
            const struct piece *piece = level[1].piece = find_piece(list, offset);
            level[1].copy = (offset - piece->before) / piece->size;
            offset = (offset - piece->before) % piece->size;
        }
    }
    walk->level = level;
    walk->skip = offset;
}

void walk_start_layout(struct walk *walk, const struct piece *layout, int64_t extent,
                       int64_t offset, int64_t bytes)
{
    walk->left = bytes;
    walk->levels = walk->few_levels;
    if (!bytes)
        return;
    assert(offset >= 0 && bytes > 0 && layout->size > 0);
    const int64_t depth = layout->inner ? layout->inner->depth + 1 : 1;
    if (depth > (int64_t)length_of(walk->few_levels))
        walk->levels = allocate_or_die(depth * sizeof *walk->levels);

    struct piece *top = &walk->top;
    *top = *layout;
    walk->item_stride = extent;
    if (top->count == 1)
        top->stride = extent;
    if (top->count == 1 && !top->inner && top->size == extent)
        top->size = offset + bytes;
    else if ((uint64_t)top->count * top->stride == (uint64_t)extent)
        top->count = (offset + bytes - 1) / top->size + 1;

    const int64_t copy = offset / top->size;
    walk->level = walk->levels;
    *walk->level = (struct walk_level){top, top, copy % top->count, copy / top->count * extent};
    descend(walk, offset % top->size);
}

void walk_start(struct walk *walk, const struct datatype *type, int64_t offset, int64_t bytes)
{
    walk_start_layout(walk, &type->layout, type->extent, offset, bytes);
}

void walk_end(struct walk *walk)
{
    if (walk->levels != walk->few_levels)
        free(walk->levels);
}

void walk_leave_piece(struct walk *walk)
{
    struct walk_level *level = walk->level;
    while (level->copy == level->piece->count) {
        level->copy = 0;
        if (level->piece < level->last)
            level->piece++;
        else if (level == walk->levels)
            level->origin += walk->item_stride;
        else
            (--level)->copy++;
    }
    walk->level = level;
    descend(walk, 0);
}

const struct list_of_pieces *walk_next_rows(struct walk *walk, struct runs *rows)
{
    struct walk_level *level = walk->level;
    if (level == walk->levels || level->piece->before || level->copy || walk->skip)
        return NULL;
    const struct piece *piece = (--level)->piece;
    const int64_t count = walk_whole_copies(walk, level);
    if (piece->inner->depth > 1 || count <= piece->inner->runs)
        return NULL;
    *rows = (struct runs){walk_position(level), piece->size, count, piece->stride};
    walk->left -= count * piece->size;
    walk->level = level;
    level->copy += count;
    if (walk->left)
        walk_leave_piece(walk);
    return piece->inner;
}
