// Making datatypes from recipes.
#pragma once

#include "object/error.h"
#include "type.h"

// Some of a constructor's numbers: `length` of them, in one of the two arrays.
struct argument {
    int64_t length;
    const int64_t *wide;
    const int *narrow;
};

#define NUMBER(value)              \
    {                              \
        1, &(int64_t){value}, NULL \
    }
#define ARGUMENTS(...)        \
    (const struct argument[]) \
    {                         \
        __VA_ARGS__,          \
        {                     \
            .length = -1      \
        }                     \
    }

// Makes a type from a recipe that lacks its numbers and only borrows its types.
int type_create(struct recipe recipe, const struct argument *arguments, struct datatype **newtype);

// Works out the layout, bounds and signature of a zeroed type from a recipe, which it does not
// keep.
int type_build(struct datatype *type, const struct recipe *recipe);

// NULL if the pair has no name.
struct datatype *type_named_pair(const struct datatype *value, const struct datatype *index);

// A darray keeps its block sizes as the program gave them, since the standard ABI's
// MPI_DISTRIBUTE_DFLT_DARG is an ordinary size in the other ABIs. Those set theirs before main.
void darray_set_default_block_size(int constant);
bool darray_is_default_block_size(int64_t argument);
