// Creates datatypes from the arguments of their constructors.
#pragma once

#include "object/error.h"
#include "type.h"

// One numeric argument of a constructor: `length` values, in whichever of the two arrays is set.
struct argument {
    int64_t length;
    const int64_t *wide;
    const int *narrow;
};

#define WIDE(length, array) ((struct argument){length, array, NULL})
#define NARROW(length, array) ((struct argument){length, NULL, array})
#define NUMBER(value) WIDE(1, &(int64_t){value})
#define ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__, {.length = -1}})

// Creates a type. The definition's numbers come from `arguments`, and the type retains its `types`.
int type_create(struct definition definition, const struct argument *arguments,
                struct datatype **newtype);

// Computes the layout, bounds and signature of a zeroed type. Keeps no pointer to `definition`.
int type_build(struct datatype *type, const struct definition *definition);

// The predefined pair type of that value and index, such as MPI_DOUBLE_INT; or NULL.
struct datatype *type_named_pair(const struct datatype *value, const struct datatype *index);

// A darray stores its block sizes as the program gave them, because the standard ABI's
// MPI_DISTRIBUTE_DFLT_DARG is a valid size in the other ABIs. Each registers its own before main.
void darray_set_default_block_size(int constant);
bool darray_is_default_block_size(int64_t argument);
