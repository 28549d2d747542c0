// Writes each collective's choice of algorithm to the debug log.
#include "coll/choice.h"

#include "coll/shared_area.h"
#include "common/settings/names.h"

#include <stdio.h>

static const struct {
    const char *name, *algorithms;
} collectives[] = {
#define COLLECTIVE(name, ...) {#name, #__VA_ARGS__},
#include "common/settings/collectives.def"
#undef COLLECTIVE
};

static const char *shared_memory_state(const struct comm *comm, struct request_form form)
{
    const char *obstacle = area_obstacle(comm);
    return obstacle       ? obstacle
           : form.request ? "only blocking calls can use shared memory"
           : comm->shared_area
               ? "the communicator has shared memory"
               : "the communicator gets shared memory only after some use, and within "
                 "LUCID_BOARD_LIMIT";
}

void choice_log(struct comm *comm, struct request_form form, enum collective which, int algorithm,
                int64_t bytes)
{
    if (atomic_fetch_or(&comm->logged_algorithms[which], 1 << algorithm) >> algorithm & 1)
        return;
    const int wanted = algorithm_wanted(comm, which, form);
    char name[NAME_ROOM], wanted_name[NAME_ROOM], reason[2 * NAME_ROOM];
    names_get(collectives[which].algorithms, algorithm, name);
    names_get(collectives[which].algorithms, wanted, wanted_name);
    snprintf(reason, sizeof reason, "the requested %s cannot serve", wanted_name);
    log_write("%s on %s (id %llx) uses %s: %s %d ranks and %lld bytes; %s", collectives[which].name,
              comm->name[0] ? comm->name : "a communicator", (unsigned long long)comm->id, name,
              !wanted               ? "the default for"
              : wanted == algorithm ? "as requested, for"
                                    : reason,
              comm->size, (long long)bytes, shared_memory_state(comm, form));
}
