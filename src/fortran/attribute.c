// The predefined callbacks, which a Fortran program can also call, and the predefined attributes.
#include "fortran/entry.h"

// Each procedure needs an address of its own, so none is an alias of another.
#define COPY_PROCEDURE(name, type, keeps)                                                \
    EXPORT __attribute__((weak)) void name(void *owner, void *keyval, void *extra_state, \
                                           const type *in, type *out, MPI_Fint *flag,    \
                                           MPI_Fint *ierror)                             \
    {                                                                                    \
        if (keeps)                                                                       \
            *out = *in;                                                                  \
        *flag = keeps;                                                                   \
        *ierror = MPI_SUCCESS;                                                           \
    }

#define ATTRIBUTE_PROCEDURES(prefix, type)                                           \
    COPY_PROCEDURE(prefix##_dup_fn_, type, true)                                     \
    COPY_PROCEDURE(prefix##_null_copy_fn_, type, false)                              \
    EXPORT __attribute__((weak)) void prefix##_null_delete_fn_(                      \
        void *owner, void *keyval, void *value, void *extra_state, MPI_Fint *ierror) \
    {                                                                                \
        *ierror = MPI_SUCCESS;                                                       \
    }

ATTRIBUTE_PROCEDURES(mpi, MPI_Fint)
ATTRIBUTE_PROCEDURES(mpi_comm, MPI_Aint)
ATTRIBUTE_PROCEDURES(mpi_type, MPI_Aint)
ATTRIBUTE_PROCEDURES(mpi_win, MPI_Aint)

// The standard gives these two no behaviour: they only stand for "no conversion".
EXPORT void mpi_conversion_fn_null_(void)
{
}
EXPORT void mpi_conversion_fn_null_c_(void)
{
}

typedef void procedure(void);

procedure *procedure_to_c(procedure *given)
{
#define SAME(fortran, c)                     \
    {                                        \
        (procedure *)fortran, (procedure *)c \
    }
#define SAME_THREE(prefix, PREFIX)                                                                \
    SAME(prefix##_dup_fn_, PREFIX##_DUP_FN), SAME(prefix##_null_copy_fn_, PREFIX##_NULL_COPY_FN), \
        SAME(prefix##_null_delete_fn_, PREFIX##_NULL_DELETE_FN)
    static procedure *const pairs[][2] = {
        SAME_THREE(mpi, MPI),
        SAME_THREE(mpi_comm, MPI_COMM),
        SAME_THREE(mpi_type, MPI_TYPE),
        SAME_THREE(mpi_win, MPI_WIN),
        SAME(mpi_conversion_fn_null_, MPI_CONVERSION_FN_NULL),
        SAME(mpi_conversion_fn_null_c_, MPI_CONVERSION_FN_NULL_C),
    };
    for (size_t i = 0; i < length_of(pairs); i++)
        if (pairs[i][0] == given)
            return pairs[i][1];
    return given;
}

// C gets the address of a predefined attribute's number, and Fortran the number.
MPI_Aint attribute_to_fortran(int keyval, const void *value)
{
    switch (keyval) {
    case MPI_TAG_UB:
    case MPI_IO:
    case MPI_HOST:
    case MPI_WTIME_IS_GLOBAL:
    case MPI_APPNUM:
    case MPI_LASTUSEDCODE:
    case MPI_UNIVERSE_SIZE:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_MODEL:
        return *(const int *)value;
    case MPI_WIN_SIZE:
        return *(const MPI_Aint *)value;
    default:
        return lucid_number_read(value);
    }
}
