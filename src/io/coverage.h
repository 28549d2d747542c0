// Tracks which bytes of a copy of the file in memory (struct image) the ranks have written, so that
// two-phase I/O leaves the gaps untouched. Private to this folder.
#pragma once

#include "io/run_list.h"

// A bitmap with one bit for each byte of the image.
struct coverage {
    struct io_buffer bits;
    int64_t start, length;
};

void coverage_reset(struct coverage *coverage, struct image image);
void coverage_add(struct coverage *coverage, const struct run_list *list);
// Puts the covered runs in `list`, and packs their bytes at the start of the image.
void coverage_pack(const struct coverage *coverage, struct image image, struct run_list *list);
