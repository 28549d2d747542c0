// Takes each change to the node that records it. A file system that several nodes share is recorded
// by the first of them alone, so that a file is copied once, and its changes have one order.
#pragma once

#include "request.h"

struct recorder_place {
    uint64_t lineage;
    int part;
    bool has_peers;
    uint64_t launcher; // the name of this node's socket, by way of which the others are reached
};

void router_configure(struct recorder_place place);
// Forgets which node records which file system, for it may have new peers.
void router_forget(void);

// Returns once the change may be made. Any thread may call.
struct reply router_announce(struct request *request);
// Answers another node's REQUEST_SHARES.
bool router_shares(const struct request *request);
