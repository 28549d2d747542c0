// What the Fortran library needs of the C library beyond the standard's functions. No tool and no
// report sees these calls. Programs must not make them: they change between releases.
// Handles are Fortran's, and they and error codes are those of the library's own ABI.
#pragma once

#include "common/compiler.h"

#include <mpi.h>

#define EXPORT __attribute__((visibility("default")))

// A procedure that is on its way into the library as if it were a C function.
struct lucid_procedure {
    void (*function)(void);
    bool narrow; // its attribute values are default integers, as in MPI-1
    const struct lucid_procedure *next;
};

// The Fortran call that a thread is in.
struct lucid_binding {
    const void *caller; // the address in the program that it returns to; NULL if there is no call
    const struct lucid_procedure *procedures; // among its arguments
};

EXPORT extern _Thread_local struct lucid_binding lucid_binding
    __attribute__((tls_model("initial-exec")));

// The lengths of the arrays that a communicator implies; all 0 if the handle is not valid.
struct lucid_comm_shape {
    int rank, peers, sources, destinations;
};

EXPORT struct lucid_comm_shape lucid_comm_shape(MPI_Fint comm);

// C sees an attribute from Fortran as the address of an integer. This makes one, which lasts
// until it has been dropped and no attribute has it.
EXPORT void *lucid_number_make(MPI_Aint value);
EXPORT void lucid_number_drop(void *number);
// Fortran's view of any attribute: that integer, or else the address itself.
EXPORT MPI_Aint lucid_number_read(const void *attribute);

// What has the error handler for a call.
struct lucid_subject {
    enum { LUCID_NOTHING, LUCID_COMM, LUCID_WIN, LUCID_FILE } kind;
    MPI_Fint handle;
};

// Fails the call of that name, and returns the code.
EXPORT int lucid_refuse(const char *function, struct lucid_subject subject, int class,
                        const char *text);

enum { LUCID_MOST_DIMENSIONS = 15 };

// Where the elements of an array section are: runs of bytes, repeated in each dimension.
struct lucid_section {
    int64_t run;
    int rank; // 0 if it is contiguous
    struct {
        int64_t count, stride;
    } dimensions[LUCID_MOST_DIMENSIONS];
};

// The same message in two forms.
struct lucid_message {
    int64_t partitions, count; // `count` items in each partition
    MPI_Fint datatype;
    MPI_Fint in_section; // one item of this in each; 0 where the first form will do
    char fault[200];     // what is wrong with the section, after an error
};

// Finds `in_section`, which has in the section the data that the first form would have in a
// contiguous copy. A bad count or datatype is left for the function itself to refuse.
EXPORT int lucid_section_type(const struct lucid_section *section, struct lucid_message *message);
EXPORT void lucid_section_type_free(MPI_Fint in_section);

// Follows the life of a collective's request.
struct lucid_follower {
    void (*starting)(void *state);  // before each round of a persistent request
    void (*completed)(void *state); // once for each round, before the program learns of it
    void (*freed)(void *state);
};

EXPORT void lucid_request_follow(MPI_Fint request, const struct lucid_follower *follower,
                                 void *state);
