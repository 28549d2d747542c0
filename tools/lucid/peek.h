// Reading a rank's memory from outside, while it runs. Pointers here are the rank's, and what they
// point to may change or vanish at any moment: every read can fail, or give nonsense.
#pragma once

#include "document.h"
#include "observe/roots.h"
#include "running_job.h"

struct target {
    pid_t pid;
    int memory;
    struct roots roots;
};

// The flags are O_RDONLY or O_RDWR. Returns NULL, or what stands in the way.
const char *target_open(struct target *target, const struct running_job *job, int rank, int flags);
void target_close(struct target *target);

// On failure the copy is zeroed.
bool peek_bytes(const struct target *target, void *copy, const void *address, size_t bytes);
#define peek(target, copy, address) peek_bytes(target, copy, address, sizeof *(copy))

// To say `&address->field` would be undefined for an address that is nonsense.
#define peek_field(target, copy, address, field) \
    peek(target, copy,                           \
         (const void *)((uintptr_t)(address) + offsetof(__typeof__(*(address)), field)))

struct short_text {
    char text[MPI_MAX_OBJECT_NAME];
};

struct short_text peek_text(const struct target *target, const char *address);

// As set_source, for an address in the rank.
void peek_source(const struct target *target, json_t *object, const void *address);
