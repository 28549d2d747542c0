// The numbers that predefined datatypes are made of.
#pragma once

#include "common/compiler.h"

#include <float.h>

#ifdef __FLT16_MAX__
typedef _Float16 half;
#else
typedef __fp16 half;
#endif

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

// X(name, C type) for each.
#define NARROW_INTEGERS(X) \
    X(I8, int8_t)          \
    X(I16, int16_t)        \
    X(I32, int32_t)        \
    X(I64, int64_t)        \
    X(U8, uint8_t)         \
    X(U16, uint16_t)       \
    X(U32, uint32_t)       \
    X(U64, uint64_t)
#define COMMON_REALS(X) X(FLOAT, float) X(DOUBLE, double)
#define RARE_REALS(X) X(HALF, half) X(EXTENDED, long double) X(QUAD, quad)
#define ALL_SCALARS(X) NARROW_INTEGERS(X) X(I128, __int128) COMMON_REALS(X) RARE_REALS(X)

enum scalar {
#define X(name, type) SCALAR_##name,
    ALL_SCALARS(X)
#undef X
        SCALARS
};

// It decides which operations apply. A complex number is two scalars.
enum family {
    FAMILY_INTEGER,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_LOGICAL,
    FAMILY_PAIR,
    FAMILY_OPAQUE,
};

// A signature is a layout in an imaginary memory, where every element of one named type lies at
// the same address: its handle times this, so that different types never touch and merge.
enum { SCALAR_SPACING = 64 };
