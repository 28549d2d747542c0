// Data representations: the forms that numbers can have in a file.
#pragma once

#include "datatype/type.h"
#include "object/callback.h"

// It lasts as long as the process.
struct datarep {
    char name[MPI_MAX_DATAREP_STRING + 1];
    enum { DATAREP_NATIVE, DATAREP_EXTERNAL32, DATAREP_REGISTERED } kind;
    struct callback convert[2]; // for reading and for writing; the function may be NULL
    struct callback extent;
    void *extra_state;
    _Atomic int *sizes; // what `extent` has said, by the handles of named types
    struct datarep *next;
};

int datarep_find(const char *name, const struct datarep **datarep);

static inline bool datarep_converts(const struct datarep *datarep, bool writing)
{
    return datarep->kind == DATAREP_EXTERNAL32 || datarep->convert[writing].function;
}

// The bytes that one item takes in a file, gaps left out.
int datarep_size(const struct datarep *datarep, const struct datatype *type, int64_t *size);
// The same for a named type of one element, once datarep_size has seen it.
int64_t datarep_element_size(const struct datarep *datarep, const struct datatype *named);

// A type that is laid out as the given one is in a file. The caller gets a reference.
int datarep_layout(const struct datarep *datarep, struct datatype *type, struct datatype **layout);
