// A call with a buffer that is not contiguous. Each such buffer is described by a datatype, or
// else copied:
//
//     struct sections sections = {.function = ..., .subject = ...};
//     one of the three functions below for each buffer;
//     if (!sections.outcome)
//         the call, with &sections.outcome for its ierror;
//     finish(ierror, sections_end(&sections, request));
#pragma once

#include "descriptor.h"

enum { MOST_BUFFERS = 3 };

struct sections {
    const char *function;
    struct lucid_subject subject;
    MPI_Fint outcome;
    int type_count;
    MPI_Fint types[MOST_BUFFERS];
    struct copy *copies;
};

// If it returns true, it has changed the datatype, and the count must become 1.
bool section_describe(struct sections *sections, const char *name, const struct descriptor *array,
                      int64_t partitions, int64_t count, MPI_Fint *datatype);

// Returns the address to use. `lasting` says that the operation outlives the call.
void *section_copy(struct sections *sections, const struct descriptor *array, bool written,
                   bool lasting);

// For memory that MPI keeps.
void section_refuse(struct sections *sections, const char *name, const struct descriptor *array);

// Copies go with the request, if there is one. Returns the outcome.
int sections_end(struct sections *sections, const MPI_Fint *request);
