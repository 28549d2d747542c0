// Converts between the bytes in a status and counts of items or elements.
#include "datatype/datatype_api.h"
#include "object/error.h"
#include "object/status.h"
#include "type.h"

enum unit { BYTES, ELEMENTS };

static int64_t measure_copy(const struct piece *piece, enum unit unit)
{
    return unit == BYTES ? piece->size : piece_runs_per_copy(piece);
}

// Converts an amount of an array of the type from one unit to the other. Returns -1 if the amount
// ends inside an element, or the result overflows.
static int64_t convert(const struct datatype *type, int64_t amount, enum unit from, enum unit to)
{
    if (!amount || !type->size)
        return amount ? -1 : 0;
    int64_t result = 0;
    for (const struct piece *piece = &type->signature;;) {
        int64_t whole;
        if (__builtin_mul_overflow(amount / measure_copy(piece, from), measure_copy(piece, to),
                                   &whole) ||
            __builtin_add_overflow(result, whole, &result))
            return -1;
        amount %= measure_copy(piece, from);
        if (!amount)
            return result;
        if (!piece->inner)
            return -1;
        for (piece = piece->inner->pieces; amount >= piece->count * measure_copy(piece, from);
             piece++) {
            amount -= piece->count * measure_copy(piece, from);
            if (__builtin_add_overflow(result, piece->count * measure_copy(piece, to), &result))
                return -1;
        }
    }
}

int lu_get_count(const MPI_Status *status, struct datatype *datatype, int64_t *count)
{
    const int64_t bytes = status_bytes(status);
    if (!datatype->size)
        *count = bytes ? MPI_UNDEFINED : 0;
    else
        *count = bytes % datatype->size ? MPI_UNDEFINED : bytes / datatype->size;
    return MPI_SUCCESS;
}

int lu_get_elements(const MPI_Status *status, struct datatype *datatype, int64_t *count)
{
    const int64_t elements = convert(datatype, status_bytes(status), BYTES, ELEMENTS);
    *count = elements < 0 ? MPI_UNDEFINED : elements;
    return MPI_SUCCESS;
}

int lu_status_set_elements(MPI_Status *status, struct datatype *datatype, int64_t count)
{
    const int64_t bytes = datatype->size ? convert(datatype, count, ELEMENTS, BYTES) : 0;
    if (bytes < 0)
        return error_set(MPI_ERR_COUNT, "count is %lld; so many elements are more than 2^63 bytes",
                         (long long)count);
    status_set_bytes(status, bytes);
    return MPI_SUCCESS;
}
