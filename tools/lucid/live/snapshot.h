// A snapshot: what a running job is doing now, as JSON. docs/observing.md describes its members.
#pragma once

#include "lucid/job/nodes.h"
#include "peek.h"

// Each rank always has the lengths of its queues, and their first entries if they are `listed`.
json_t *snapshot_take(const struct running_job *job, bool listed);
// This node's part of a snapshot, for `lucid part`.
json_t *snapshot_of_node(const struct running_job *job, bool listed);

// set.c: applies the assignments, which end with NULL. Lists the ranks, each with any "problem".
json_t *set_on_node(const struct running_job *job, char **assignments);

// Joins the "ranks" that `lucid part` lists on each node, and gives each its "host". A rank that no
// node lists is "unknown", with a "problem".
json_t *ranks_of_parts(const struct running_job *job, const char *const *arguments);
// The same for a job of which only this node can be seen. Takes ownership of the part.
json_t *ranks_of_part(json_t *part);

// operations.c. Addresses are those in the rank.

// Returns an object with "peer" (a world rank), "tag", and "communicator" with its id and members.
json_t *describe_message(const struct target *target, const char *kind, uintptr_t comm,
                         int64_t peer, int64_t tag);
// Returns NULL unless the request is still pending.
json_t *describe_request(const struct target *target, uintptr_t request);
void add_queues(const struct target *target, json_t *rank, bool listed);

// hints.c: adds the likely causes of a hang, from the "ranks" of a snapshot with listed queues.
void find_hints(const json_t *ranks, struct words *hints);

// phrases.c. The caller frees each result.

// "from rank 1 with tag 7 on MPI_COMM_WORLD"
char *format_envelope(const json_t *operation);
// "MPI_Recv at ring.c:20"
char *format_call(const json_t *thread);
// "for a message from rank 1 with tag 7 on MPI_COMM_WORLD"; empty if nothing is known
char *format_awaited(const json_t *thread);
