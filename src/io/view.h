// A view: which bytes of a file a rank sees, one after another, and in what representation.
#pragma once

#include "io/datarep.h"
#include "io/run_list.h"

struct view {
    int64_t displacement;
    struct datatype *etype, *filetype; // as the program gave them
    const struct datarep *datarep;
    struct datatype *tile; // the filetype as it lies in the file
    int64_t etype_size;    // there
    bool orderly;          // each byte that is seen lies after the one before it
};

int view_make(struct view *view, int64_t displacement, struct datatype *etype,
              struct datatype *filetype, const char *datarep, bool writable);
void view_release(struct view *view);

// Finds the bytes of the view before an offset in elementary types, and checks that so many more
// have a place in a file.
int view_skip(const struct view *view, int64_t offset, int64_t bytes, int64_t *skipped);
// Where in the file the byte is that has so many before it in the view.
int64_t view_locate(const struct view *view, int64_t skipped);
// The offset of the first elementary type that starts at or past the end of a file of this size.
int64_t view_end(const struct view *view, int64_t size);

// Goes through the places of some bytes of a view. It cannot be copied.
struct cursor {
    struct walk walk;
    int64_t displacement;
    struct runs ahead; // in the file
    int64_t behind;    // bytes of its first run that have been taken
};

void cursor_start(struct cursor *cursor, const struct view *view, int64_t skipped, int64_t bytes);
void cursor_end(struct cursor *cursor);
// The rest of the run that comes next; false at the end.
bool cursor_peek(struct cursor *cursor, int64_t *start, int64_t *end);
// Fills the list with what comes next, as far as it lies below the limit and keeps rising.
void cursor_take(struct cursor *cursor, int64_t limit, struct run_list *list);
