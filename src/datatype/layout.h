// A layout says where the bytes of a datatype are. Its size grows with the datatype's description,
// not with its data. A run is a range of consecutive bytes. Adjacent runs are merged into one, and
// equal pieces at equal distances into one loop. Private to this folder.
#pragma once

#include "common/compiler.h"

// `count` copies, `stride` apart, of a run of bytes or of a list of further pieces.
struct piece {
    int64_t offset; // of its first byte
    int64_t count, stride;
    int64_t size;                       // bytes in one copy; 0 if the piece is empty
    int64_t before;                     // bytes in the earlier pieces of its list
    const struct list_of_pieces *inner; // NULL for a run
};

// The first piece has offset 0, and none is empty.
struct list_of_pieces {
    struct list_of_pieces *next_owned; // links the lists that one layout_maker made
    int64_t depth;                     // 1 if it holds only runs
    int64_t runs;                      // how many runs it expands to
    int64_t length;
    struct piece pieces[];
};

static inline int64_t piece_runs_per_copy(const struct piece *piece)
{
    return piece->inner ? piece->inner->runs : 1;
}

static inline struct piece piece_of_run(int64_t offset, int64_t size)
{
    return (struct piece){.offset = offset, .count = 1, .size = size};
}

// Owns the lists that are made through it. The caller must ensure that no size or distance
// overflows. Once `out_of_memory` is set, the results are meaningless.
struct layout_maker {
    struct list_of_pieces *lists;
    bool out_of_memory;
};

// A list under construction. It starts zeroed.
struct sequence {
    struct list_of_pieces *list;
    int64_t capacity;
};

struct piece piece_repeat(struct layout_maker *maker, struct piece piece, int64_t count,
                          int64_t stride);
void sequence_add(struct layout_maker *maker, struct sequence *sequence, struct piece piece);
struct piece sequence_finish(struct layout_maker *maker, struct sequence *sequence);

void layout_free(struct list_of_pieces *lists);
