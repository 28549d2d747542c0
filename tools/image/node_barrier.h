// A barrier for the processes that save or restore a job, of which there is one on each node.
#pragma once

#include "report.h"

// `socket` leads to this node's launcher. Without this call, barriers return at once.
void node_barrier_join(int socket);
bool is_multi_node(void);

// Waits until all nodes have arrived. Returns NULL, or the obstacle that one of them has passed in,
// which is valid until the next call. `tally`, unless NULL, is replaced by the total of all nodes.
// If any node has failed, this calls give_up.
const char *node_barrier_exchange(const char *obstacle, struct tally *tally);

static inline void node_barrier(void)
{
    node_barrier_exchange(NULL, NULL);
}
