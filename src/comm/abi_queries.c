// The MPI_Abi_ queries, and the conversion of a status between C and Fortran.
#include "comm/abi_api.h"
#include "datatype/type.h"
#include "object/error.h"
#include "object/info.h"

#include <stdio.h>
#include <string.h>

int lu_abi_get_info(struct info **info)
{
    TRY(info_copy(NULL, info));
    TRY(info_set_number(*info, "mpi_aint_size", sizeof(MPI_Aint)));
    TRY(info_set_number(*info, "mpi_count_size", sizeof(MPI_Count)));
    return info_set_number(*info, "mpi_offset_size", sizeof(MPI_Offset));
}

// The answers are read from the predefined datatypes.
int lu_abi_get_fortran_info(struct info **info)
{
    static const struct {
        const char *name;
        MPI_Datatype type;
    } sized[] = {{"logical", MPI_LOGICAL},
                 {"integer", MPI_INTEGER},
                 {"real", MPI_REAL},
                 {"double_precision", MPI_DOUBLE_PRECISION}},
      optional[] = {{"logical1", MPI_LOGICAL1},
                    {"logical2", MPI_LOGICAL2},
                    {"logical4", MPI_LOGICAL4},
                    {"logical8", MPI_LOGICAL8},
                    {"logical16", MPI_LOGICAL16},
                    {"integer1", MPI_INTEGER1},
                    {"integer2", MPI_INTEGER2},
                    {"integer4", MPI_INTEGER4},
                    {"integer8", MPI_INTEGER8},
                    {"integer16", MPI_INTEGER16},
                    {"real2", MPI_REAL2},
                    {"real4", MPI_REAL4},
                    {"real8", MPI_REAL8},
                    {"real16", MPI_REAL16},
                    {"complex4", MPI_COMPLEX4},
                    {"complex8", MPI_COMPLEX8},
                    {"complex16", MPI_COMPLEX16},
                    {"complex32", MPI_COMPLEX32},
                    {"double_complex", MPI_DOUBLE_COMPLEX}};
    char key[MPI_MAX_INFO_KEY];
    TRY(info_copy(NULL, info));
    for (size_t i = 0; i < length_of(sized); i++) {
        const struct datatype *type = predefined(sized[i].type);
        snprintf(key, sizeof key, "mpi_%s_size", sized[i].name);
        TRY(info_set_number(*info, key, type->size));
    }
    for (size_t i = 0; i < length_of(optional); i++) {
        snprintf(key, sizeof key, "mpi_%s_supported", optional[i].name);
        TRY(info_set_flag(*info, key, predefined(optional[i].type) != NULL));
    }
    return MPI_SUCCESS;
}

static int already_known(const char *query)
{
    return error_set(MPI_ERR_ABI, "the properties of Fortran are built in; read them with %s",
                     query);
}

int lu_abi_set_fortran_info(struct info *info)
{
    return already_known("MPI_Abi_get_fortran_info");
}

int lu_abi_set_fortran_booleans(int logical_size, void *logical_true, void *logical_false)
{
    return already_known("MPI_Abi_get_fortran_booleans");
}

int lu_abi_get_fortran_booleans(int logical_size, void *logical_true, void *logical_false,
                                int *is_set)
{
    if (logical_size < 1 || logical_size > 16 || (logical_size & (logical_size - 1)))
        return error_set(MPI_ERR_ARG, "logical_size is %d; it must be 1, 2, 4, 8 or 16",
                         logical_size);
    memset(logical_false, 0, logical_size);
    memset(logical_true, 0, logical_size);
    ((char *)logical_true)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : logical_size - 1] = 1;
    *is_set = true;
    return MPI_SUCCESS;
}

_Static_assert(sizeof(MPI_Status) == MPI_F_STATUS_SIZE * sizeof(MPI_Fint),
               "a status is the same in all three languages");

int lu_status_convert(const void *from, void *to)
{
    memmove(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}
