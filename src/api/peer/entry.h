// What a peer's generated entry points are made of. "In" is from the program's form to the standard
// one, and "out" is back. The build names the peer's own header.
#pragma once

#include "api/abi/binding.h"
#include "api/abi/entry.h"
#include "object/status.h"

#include PEER_HEADER

// A handle's number in Fortran, and back. These take and give standard handles.
int peer_integer_of(void *standard, void *null);
void *peer_from_integer(int integer, void *null, struct object_class *class);

// The codes that a program adds follow the last predefined one.
int peer_failure_out(int64_t code) rarely_called;
int peer_error_in(int64_t code);

static always_inline int peer_error_out(int64_t code)
{
    return likely(!code) ? MPI_SUCCESS : peer_failure_out(code);
}

// Declares an array of NAME_length elements.
#define PEER_ARRAY(type, name)                                                       \
    SCRATCH(name##_room);                                                            \
    __typeof__(type) *(name) =                                                       \
        scratch_take(&name##_room, (name##_length * (int64_t)sizeof(type) + 7) / 8); \
    if (unlikely(!(name)))                                                           \
    return error_no_memory()

static inline bool peer_status_is_wanted(const void *status)
{
    return (uintptr_t)status > PEER_STATUS_IGNORE;
}

// A call may write only some fields of a status, so each starts with a value that none writes.
static always_inline MPI_Status *peer_status_blank(const struct peer_status *given,
                                                   MPI_Status *status)
{
    *status = (MPI_Status){INT_MIN, INT_MIN, INT_MIN, {-1, -1, -1}};
    return peer_status_is_wanted(given) ? status : NULL;
}

void peer_status_store(struct peer_status *given, const MPI_Status *status);

static always_inline void peer_status_out(struct peer_status *given, const MPI_Status *status)
{
    if (peer_status_is_wanted(given))
        peer_status_store(given, status);
}

// These return `status`, or NULL if none was given. The second only copies the bytes.
const MPI_Status *peer_status_in(const struct peer_status *given, MPI_Status *status);
const void *peer_status_load(const void *given, MPI_Status *status);

// Returns the length, after cutting the text to the peer's room.
int peer_text_out(char *given, const char *text, int room);

// Each amends an output that can hold a constant.
void peer_detached_out(void *buffer_address);
void peer_attribute_out(int keyval, void *value_address, bool found);
void peer_contents_out(peer_handle datatype, int *integers);

// The whole of an extension that Lucid lacks. `comm`, which may be null, has the error handler.
int peer_unsupported(const char *name, peer_handle comm, const void *caller);
_Noreturn void peer_unsupported_fatally(const char *name);

// Gives a function the name that it had as an extension.
#define EARLIER_NAME(name, standard)                                                     \
    EXPORT extern __typeof__(P##standard) P##name __attribute__((alias("P" #standard))); \
    EXPORT extern __typeof__(P##standard) name __attribute__((weak, alias("P" #standard)))

struct lucid_comm_shape peer_comm_shape(peer_handle comm);
int64_t peer_sum(const int *numbers, int count);

static inline int peer_keep_attribute(void *value, void *copy, int *keep)
{
    *(void **)copy = value;
    *keep = true;
    return MPI_SUCCESS;
}

// A common block or a module's variable, which Fortran knows by its address: see spec/fortran/.
#define SENTINEL(name, symbol, bytes) EXPORT _Alignas(MPI_Fint) char name[bytes] __asm__(symbol)
// A constant that is a variable in the peer's header.
#define POINTER(name, symbol, value) EXPORT void *const name __asm__(symbol) = value
