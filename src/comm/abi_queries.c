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

// Makes a key from the datatype's name in lower case, such as "mpi_real8_supported".
static char *key_for(const struct datatype *type, const char *suffix, char key[MPI_MAX_INFO_KEY])
{
    snprintf(key, MPI_MAX_INFO_KEY, "%s_%s", type->standard_name, suffix);
    for (char *letter = key; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z') // tolower would depend on the program's locale
            *letter += 'a' - 'A';
    return key;
}

int lu_abi_get_fortran_info(struct info **info)
{
    static const MPI_Datatype sized[] = {MPI_LOGICAL, MPI_INTEGER, MPI_REAL, MPI_DOUBLE_PRECISION};
    static const MPI_Datatype optional[] = {
        MPI_LOGICAL1, MPI_LOGICAL2,  MPI_LOGICAL4,  MPI_LOGICAL8,      MPI_LOGICAL16,
        MPI_INTEGER1, MPI_INTEGER2,  MPI_INTEGER4,  MPI_INTEGER8,      MPI_INTEGER16,
        MPI_REAL2,    MPI_REAL4,     MPI_REAL8,     MPI_REAL16,        MPI_COMPLEX4,
        MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32, MPI_DOUBLE_COMPLEX};
    char key[MPI_MAX_INFO_KEY];
    TRY(info_copy(NULL, info));
    for (size_t i = 0; i < length_of(sized); i++) {
        const struct datatype *type = predefined(sized[i]);
        TRY(info_set_number(*info, key_for(type, "size", key), type->size));
    }
    for (size_t i = 0; i < length_of(optional); i++)
        TRY(info_set_flag(*info, key_for(predefined(optional[i]), "supported", key), true));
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
