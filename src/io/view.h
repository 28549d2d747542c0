// A file view: the bytes that a rank sees, and their data representation. Private to this folder.
#pragma once

#include "io/datarep.h"
#include "io/run_list.h"

struct view {
    int64_t displacement;
    struct datatype *etype, *filetype; // as the program gave them
    const struct datarep *datarep;
    struct datatype *tile; // the filetype in the file's representation; it repeats endlessly
    int64_t etype_size;    // in the file's representation
    bool is_monotonic;     // the view's bytes have strictly increasing file offsets
};

int view_make(struct view *view, int64_t displacement, struct datatype *etype,
              struct datatype *filetype, const char *datarep, bool writable);
void view_release(struct view *view);

// Converts `offset` from etypes to bytes of the view, and checks that the next `bytes` bytes all
// have valid file offsets.
int view_offset_to_byte(const struct view *view, int64_t offset, int64_t bytes, int64_t *view_byte);
// The file offset of that byte of the view.
int64_t view_locate(const struct view *view, int64_t view_byte);
// The offset, in etypes, of the first etype that starts at or after byte `size` of the file.
int64_t view_end(const struct view *view, int64_t size);

// Iterates over the runs of the file that hold a range of a view. It must not be copied.
struct cursor {
    struct walk walk;
    int64_t displacement;
    struct runs ahead; // the next runs, as file offsets
    int64_t behind;    // bytes already taken from the first run of `ahead`
};

// End it with walk_end on its `walk`.
void cursor_start(struct cursor *cursor, const struct view *view, int64_t view_byte, int64_t bytes);
// Gives the rest of the next run without consuming it. Returns false at the end.
bool cursor_peek(struct cursor *cursor, int64_t *start, int64_t *end);
// Replaces `list` with the next runs, up to file offset `limit` or a run that goes backwards.
void cursor_take(struct cursor *cursor, int64_t limit, struct run_list *list);
