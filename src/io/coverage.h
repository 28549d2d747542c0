// Which bytes of an image have been written.
#pragma once

#include "io/run_list.h"

// A bit for each byte.
struct coverage {
    struct room bits;
    int64_t start, length;
};

void coverage_reset(struct coverage *coverage, struct image image);
void coverage_add(struct coverage *coverage, const struct run_list *list);
// Lists the covered bytes, and packs them at the start of the image.
void coverage_pack(const struct coverage *coverage, struct image image, struct run_list *list);
