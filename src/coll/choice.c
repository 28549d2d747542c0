// Writes each collective's choice of algorithm to the debug log.
#include "coll/choice.h"

#include "base/fatal.h"
#include "base/hash_table.h"
#include "coll/shared_area.h"
#include "common/settings/names.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name, *algorithms;
} collectives[] = {
#define COLLECTIVE(name, ...) {#name, #__VA_ARGS__},
#include "common/settings/collectives.def"
#undef COLLECTIVE
};

// Maps a communicator to an array with a bit mask for each collective: the algorithms logged.
static struct hash_table *logged;
static struct lock lock = LOCK_INIT(object);

static struct hash_key key_of(const struct comm *comm)
{
    return (struct hash_key){.second = (uintptr_t)comm};
}

static bool is_first_use(const struct comm *comm, enum collective which, int algorithm)
{
    lock_acquire(&lock);
    uint32_t *masks = logged ? hash_table_find(logged, key_of(comm)) : NULL;
    if (!masks) {
        masks = allocate_or_die(COLLECTIVES * sizeof *masks);
        logged = hash_table_add(logged ? logged : hash_table_create(), key_of(comm), masks);
    }
    const bool is_first = !(masks[which] >> algorithm & 1);
    masks[which] |= 1U << algorithm;
    lock_release(&lock);
    return is_first;
}

void choice_log_forget(const struct comm *comm)
{
    lock_acquire(&lock);
    uint32_t *masks = logged ? hash_table_find(logged, key_of(comm)) : NULL;
    if (masks)
        hash_table_remove(logged, key_of(comm), masks);
    lock_release(&lock);
    free(masks);
}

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

void choice_log(const struct comm *comm, struct request_form form, enum collective which,
                int algorithm, int64_t bytes)
{
    if (!is_first_use(comm, which, algorithm))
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
