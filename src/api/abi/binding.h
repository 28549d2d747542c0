// What the Fortran library needs from the C library beyond the standard's functions. Tools and
// reports do not see these calls. Programs must not make them, as they change between releases.
// Handles are Fortran integers. Handles and error codes belong to the ABI that the library exports.
#pragma once

#include "common/compiler.h"

#include <mpi.h>

#define EXPORT __attribute__((visibility("default")))

// Marks a callback argument as a Fortran procedure, while it is passed through a C function.
struct lucid_procedure {
    void (*function)(void);
    bool narrow; // its attribute values are default integers, as in MPI-1
    const struct lucid_procedure *next;
};

// The Fortran MPI call that this thread is in.
struct lucid_binding {
    const void *caller; // the return address in the program; NULL outside a Fortran call
    const struct lucid_procedure *procedures; // the call's callback arguments
};

EXPORT extern _Thread_local struct lucid_binding lucid_binding
    __attribute__((tls_model("initial-exec")));

// The sizes that determine the lengths of array arguments. All are 0 if the handle is invalid.
struct lucid_comm_shape {
    int rank, peers, sources, destinations;
};

EXPORT struct lucid_comm_shape lucid_comm_shape(MPI_Fint comm);

// C sees an attribute that Fortran set as the address of an integer. This makes such an integer. It
// lives until lucid_number_drop has been called and no attribute refers to it.
EXPORT void *lucid_number_make(MPI_Aint value);
EXPORT void lucid_number_drop(void *number);
// The value that Fortran sees: the integer if Fortran set it, and otherwise the address itself.
EXPORT MPI_Aint lucid_number_read(const void *attribute);

// The object whose error handler applies to a call.
struct lucid_subject {
    enum { LUCID_NOTHING, LUCID_COMM, LUCID_WIN, LUCID_FILE } kind;
    MPI_Fint handle;
};

// Raises an error in the name of `function`, and returns the code for the program.
EXPORT int lucid_refuse(const char *function, struct lucid_subject subject, int class,
                        const char *text);

enum { LUCID_MOST_DIMENSIONS = 15 };

// The memory of an array section: a contiguous run of bytes, repeated along each dimension.
struct lucid_section {
    int64_t run;
    int rank; // 0 if it is contiguous
    struct {
        int64_t count, stride;
    } dimensions[LUCID_MOST_DIMENSIONS];
};

// A message in an array section, as the program described it and as a derived datatype.
struct lucid_message {
    int64_t partitions, count; // `count` items in each partition
    MPI_Fint datatype;
    MPI_Fint in_section; // the datatype of one partition; 0 if the program's own description works
    char fault[200];     // after an error, the words that follow "... is an array section"
};

// Sets `in_section` to a datatype that selects in the section what the count and datatype would
// select in a contiguous copy. A bad count or datatype is left for the MPI function to report.
EXPORT int lucid_section_type(const struct lucid_section *section, struct lucid_message *message);
EXPORT void lucid_section_type_free(MPI_Fint in_section);

// Callbacks on the request of a collective, which copy array sections in and out.
struct lucid_follower {
    void (*starting)(void *state);  // before each start of a persistent request
    void (*completed)(void *state); // once for each start, before the program sees completion
    void (*freed)(void *state);
};

EXPORT void lucid_request_follow(MPI_Fint request, const struct lucid_follower *follower,
                                 void *state);
