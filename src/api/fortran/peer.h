// The procedures and data of MPICH's and Open MPI's Fortran modules, which programs refer to. A
// generated file includes this, and exports them under the names listed in spec/fortran/.
#pragma once

#include "entry.h"

#include <string.h>

static MPI_Fint equal(const MPI_Fint *a, const MPI_Fint *b)
{
    return *a == *b;
}

static MPI_Fint unequal(const MPI_Fint *a, const MPI_Fint *b)
{
    return *a != *b;
}

static void sync_reg(void *buf)
{
}

#define SIZEOF(bytes)                                                           \
    static void sizeof_##bytes(const void *x, MPI_Fint *size, MPI_Fint *ierror) \
    {                                                                           \
        *size = bytes;                                                          \
        finish(ierror, MPI_SUCCESS);                                            \
    }

// What gfortran needs to put a value of some type in a CLASS(*) variable.
struct type_table {
    int32_t hash; // only tells types apart
    size_t size;
    const void *parent, *initial;
    void (*copy)(const void *from, void *to);
    const void *finalize, *deallocate;
};

#define TYPE(module, name, number, bytes)                                  \
    EXPORT const char __##module##_MOD___def_init_##name[bytes] = {0};     \
    EXPORT void __##module##_MOD___copy_##name(const void *from, void *to) \
    {                                                                      \
        memcpy(to, from, bytes);                                           \
    }                                                                      \
    EXPORT const struct type_table __##module##_MOD___vtab_##name = {      \
        .hash = number,                                                    \
        .size = bytes,                                                     \
        .initial = __##module##_MOD___def_init_##name,                     \
        .copy = __##module##_MOD___copy_##name}
