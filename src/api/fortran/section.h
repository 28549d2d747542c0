// Handles a call with buffers that are not contiguous. Each such buffer is described by a datatype,
// or else copied. The generated code does this:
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

// Tries to describe the section by a datatype. If it returns true, it has replaced `datatype`, and
// the caller must pass a count of 1.
bool section_describe(struct sections *sections, const char *name, const struct descriptor *array,
                      int64_t partitions, int64_t count, MPI_Fint *datatype);

// Returns the address to pass: a copy, if there are gaps. A `lasting` operation outlives the call.
void *section_copy(struct sections *sections, const struct descriptor *array, bool written,
                   bool lasting);

// Raises an error if the section has gaps. This is for memory that MPI keeps, such as a window's.
void section_refuse(struct sections *sections, const char *name, const struct descriptor *array);

// Copies the data back, or attaches the copies to `request` if there is one. Returns the outcome.
int sections_end(struct sections *sections, const MPI_Fint *request);
