// Translates the values that need more than a table: error codes, statuses, strings and attributes.
#include "core/comm.h"
#include "datatype/type.h"
#include "entry.h"

int peer_failure_out(int64_t code)
{
    return (int)(code > MPI_ERR_LASTCODE ? code - MPI_ERR_LASTCODE + PEER_ERR_LASTCODE
                                         : error_out(code));
}

int peer_error_in(int64_t code)
{
    return (int)(code > PEER_ERR_LASTCODE ? code - PEER_ERR_LASTCODE + MPI_ERR_LASTCODE
                                          : error_in(code));
}

void peer_status_store(struct peer_status *given, const MPI_Status *status)
{
    const int64_t bytes = status_bytes(status);
    const int cancelled = status->MPI_internal[STATUS_CANCELLED];
    if (status->MPI_SOURCE != INT_MIN)
        given->source = (int)rank_out(status->MPI_SOURCE);
    if (status->MPI_TAG != INT_MIN)
        given->tag = (int)tag_out(status->MPI_TAG);
    if (status->MPI_ERROR != INT_MIN)
        given->error = peer_error_out(status->MPI_ERROR);
    if (bytes != -1 || cancelled != -1)
        peer_status_fill(given, bytes != -1 ? bytes : peer_status_bytes(given),
                         cancelled != -1 ? cancelled : peer_status_cancelled(given));
}

const MPI_Status *peer_status_in(const struct peer_status *given, MPI_Status *status)
{
    if (!peer_status_is_wanted(given))
        return NULL;
    status_set(status, (int)rank_in(given->source), (int)tag_in(given->tag),
               peer_status_bytes(given));
    status->MPI_ERROR = peer_error_in(given->error);
    status->MPI_internal[STATUS_CANCELLED] = peer_status_cancelled(given);
    return status;
}

const void *peer_status_load(const void *given, MPI_Status *status)
{
    *status = (MPI_Status){0};
    return peer_status_is_wanted(given) ? memcpy(status, given, sizeof(struct peer_status)) : NULL;
}

int peer_text_out(char *given, const char *text, int size)
{
    const size_t length = strnlen(text, size - 1);
    memcpy(given, text, length);
    given[length] = '\0';
    return (int)length;
}

void peer_detached_out(void *buffer_address)
{
    void **buffer = buffer_address;
    *buffer = (void *)buffer_out((intptr_t)*buffer);
}

// Returns the address of an int with this value. It must stay valid, as predefined attributes do.
static int *static_int(int value)
{
    enum { LEAST = -8, MOST = 8 };
    static _Atomic int small[MOST - LEAST + 1], last_code;
    _Atomic int *place = value >= LEAST && value <= MOST ? &small[value - LEAST] : &last_code;
    store_relaxed(place, value);
    return (int *)place;
}

void peer_attribute_out(int keyval, void *value_address, bool found)
{
    int **value = value_address;
    if (found && (keyval == MPI_HOST || keyval == MPI_IO) && **value < 0)
        *value = static_int((int)rank_out(**value));
    else if (found && keyval == MPI_WIN_CREATE_FLAVOR)
        *value = static_int((int)flavor_out(**value));
    else if (found && keyval == MPI_WIN_MODEL)
        *value = static_int((int)model_out(**value));
    else if (found && keyval == MPI_LASTUSEDCODE)
        *value = static_int(**value - MPI_ERR_LASTCODE + PEER_ERR_LASTCODE);
}

// Translates the constants in the output of MPI_Type_get_contents. If a large-count constructor
// made the type, its sizes are in another array, which shifts the constants.
void peer_contents_out(peer_handle datatype, int *integers)
{
    const struct datatype *type = peer_to_object(datatype, MPI_DATATYPE_NULL, &datatype_class);
    const bool large = type->definition.large;
    int *order = NULL;
    if (type->definition.combiner == MPI_COMBINER_SUBARRAY) {
        order = integers + 1 + (large ? 0 : 3 * integers[0]);
    } else if (type->definition.combiner == MPI_COMBINER_DARRAY) {
        const ptrdiff_t dimensions = integers[2];
        int *distributions = integers + 3 + (large ? 0 : dimensions);
        for (int i = 0; i < dimensions; i++)
            distributions[i] = (int)distribution_out(distributions[i]);
        order = distributions + 3 * dimensions;
    }
    if (order)
        *order = (int)order_out(*order);
}

struct lucid_comm_shape peer_comm_shape(peer_handle comm)
{
    return comm_shape(peer_to_object(comm, MPI_COMM_NULL, &comm_class));
}
