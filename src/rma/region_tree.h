// A search tree of disjoint address ranges. Its nodes lie in one array and link by index, so it may
// move to a longer array, or be mapped anywhere. Zeroed, it is empty. Private to this folder.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct region {
    int64_t start, end;
};

struct region_tree {
    int64_t root, first_free, used;
    struct region_node {
        struct region region;
        int64_t children[2];
    } nodes[]; // index 0 stands for no node
};

// Whether a region can be added to a tree whose allocation has `bytes` bytes.
bool region_tree_has_room(const struct region_tree *tree, size_t bytes);
void region_tree_add(struct region_tree *tree, struct region region);
// Returns whether the region was there.
bool region_tree_remove(struct region_tree *tree, struct region region);
// The first region that ends past the address. NULL if there is none, or no tree.
const struct region *region_tree_first_past(const struct region_tree *tree, int64_t address);
