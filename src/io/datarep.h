// Data representations: the forms that numbers can have in a file. Private to this folder.
#pragma once

#include "datatype/type.h"
#include "object/callback.h"

// A representation is never freed.
struct datarep {
    char name[MPI_MAX_DATAREP_STRING + 1];
    enum { DATAREP_NATIVE, DATAREP_EXTERNAL32, DATAREP_REGISTERED } kind;
    struct callback convert[2]; // for reading and for writing; the function may be NULL
    struct callback extent;
    void *extra_state;
    _Atomic int *sizes; // caches the results of `extent`, by the handle of the predefined type
    struct datarep *next;
};

int datarep_find(const char *name, const struct datarep **datarep);

static inline bool datarep_converts(const struct datarep *datarep, bool writing)
{
    return datarep->kind == DATAREP_EXTERNAL32 || datarep->convert[writing].function;
}

// The size of one `type` in the file, not counting gaps.
int datarep_size(const struct datarep *datarep, const struct datatype *type, int64_t *size);
// The same for a predefined type with one element. datarep_size must have been called for it.
int64_t datarep_element_size(const struct datarep *datarep, const struct datatype *named);

// Returns a new reference to a datatype with the layout that `type` has in the file.
int datarep_layout(const struct datarep *datarep, struct datatype *type, struct datatype **layout);
