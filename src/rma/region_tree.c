// The region tree is a treap: a search tree by address, and a heap by a hash of each node's index.
// Its expected depth is logarithmic, in whatever order regions are added and removed.
#include "rma/region_tree.h"

enum { BEFORE, AFTER };

static uint64_t priority_of(int64_t node)
{
    uint64_t hash = node;
    for (int round = 0; round < 3; round++)
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

// An empty region comes before one that starts at the same place.
static int side_of(struct region region, const struct region_node *node)
{
    const struct region *other = &node->region;
    return region.start > other->start || (region.start == other->start && region.end > other->end);
}

bool region_tree_has_room(const struct region_tree *tree, size_t bytes)
{
    return tree->first_free || sizeof *tree + (tree->used + 2) * sizeof *tree->nodes <= bytes;
}

void region_tree_add(struct region_tree *tree, struct region region)
{
    struct region_node *nodes = tree->nodes;
    const int64_t added = tree->first_free ? tree->first_free : ++tree->used;
    if (tree->first_free)
        tree->first_free = nodes[added].children[BEFORE];
    nodes[added].region = region;
    int64_t *link = &tree->root;
    while (*link && priority_of(*link) > priority_of(added))
        link = &nodes[*link].children[side_of(region, &nodes[*link])];

    // The subtree that was here is split into the new node's two subtrees.
    int64_t *ends[] = {&nodes[added].children[BEFORE], &nodes[added].children[AFTER]};
    for (int64_t node = *link; node;) {
        const int side = side_of(region, &nodes[node]);
        *ends[!side] = node;
        ends[!side] = &nodes[node].children[side];
        node = nodes[node].children[side];
    }
    *ends[BEFORE] = *ends[AFTER] = 0;
    *link = added;
}

bool region_tree_remove(struct region_tree *tree, struct region region)
{
    struct region_node *nodes = tree->nodes;
    int64_t *link = &tree->root;
    while (*link &&
           (nodes[*link].region.start != region.start || nodes[*link].region.end != region.end))
        link = &nodes[*link].children[side_of(region, &nodes[*link])];
    const int64_t removed = *link;
    if (!removed)
        return false;

    // Its two subtrees are merged in its place.
    int64_t *rest = nodes[removed].children;
    while (rest[BEFORE] && rest[AFTER]) {
        const int side = priority_of(rest[AFTER]) > priority_of(rest[BEFORE]);
        *link = rest[side];
        link = &nodes[rest[side]].children[!side];
        rest[side] = *link;
    }
    *link = rest[BEFORE] ? rest[BEFORE] : rest[AFTER];
    rest[BEFORE] = tree->first_free;
    tree->first_free = removed;
    return true;
}

const struct region *region_tree_first_past(const struct region_tree *tree, int64_t address)
{
    const struct region *first = NULL;
    for (int64_t index = tree ? tree->root : 0; index;) {
        const struct region_node *node = &tree->nodes[index];
        const bool is_past = node->region.end > address;
        if (is_past)
            first = &node->region;
        index = node->children[is_past ? BEFORE : AFTER];
    }
    return first;
}
