// Calls a Fortran program's callbacks. They take all arguments by reference, and handles as
// integers. A pointer to a 64-bit number also serves for a default INTEGER, which is its low half.
#include "binding.h"
#include "handle.h"
#include "object/attribute.h"
#include "translate.h"

static void restore(const struct lucid_binding *outer)
{
    lucid_binding = *outer;
}

// Clears lucid_binding until the end of the block, so that MPI calls inside the callback are
// reported with their own source lines.
#define IN_CALLBACK()                                                                            \
    WITHOUT_CALL_LOCK();                                                                         \
    const struct lucid_binding outer_ __attribute__((cleanup(restore), unused)) = lucid_binding; \
    lucid_binding.caller = NULL;                                                                 \
    lucid_binding.procedures = NULL

typedef void *any;
typedef void takes_2(any, any), takes_3(any, any, any), takes_4(any, any, any, any);
typedef void takes_5(any, any, any, any, any), takes_7(any, any, any, any, any, any, any);

#define CALL(count, ...) ((takes_##count *)callback->function)(__VA_ARGS__)

static void reduce(const struct callback *callback, void *in, void *inout, int64_t count,
                   struct object *datatype)
{
    IN_CALLBACK();
    MPI_Fint handle = abi_integer(datatype, MPI_DATATYPE_NULL);
    CALL(4, in, inout, &count, &handle);
}

static int copy_attribute(const struct callback *callback, struct object *owner, int keyval,
                          void *extra_state, void *value, void **copy, int *keep)
{
    MPI_Fint handle = abi_integer(owner, NULL), error = MPI_SUCCESS;
    MPI_Aint state = (MPI_Aint)extra_state, in = fortran_value_get(value), out = 0;
    {
        IN_CALLBACK();
        CALL(7, &handle, &keyval, &state, &in, &out, keep, &error);
    }
    if (*keep && !error)
        *copy = fortran_value_create(callback->narrow ? (MPI_Fint)out : out);
    return abi_error_in(error);
}

static int delete_attribute(const struct callback *callback, struct object *owner, int keyval,
                            void *value, void *extra_state)
{
    IN_CALLBACK();
    MPI_Fint handle = abi_integer(owner, NULL), error = MPI_SUCCESS;
    MPI_Aint state = (MPI_Aint)extra_state, number = fortran_value_get(value);
    CALL(5, &handle, &keyval, &number, &state, &error);
    return abi_error_in(error);
}

static void handle_error(const struct callback *callback, struct object *subject, int *code)
{
    IN_CALLBACK();
    MPI_Fint handle = abi_integer(subject, MPI_COMM_NULL), abi_code = abi_error_out(*code);
    CALL(2, &handle, &abi_code);
    *code = abi_error_in(abi_code);
}

// The extra state of a generalized request is the address of the program's variable.
struct query {
    takes_3 *procedure;
    void *extra_state;
};

static int call_query(void *given, void *status)
{
    const struct query *query = given;
    MPI_Fint error = MPI_SUCCESS;
    query->procedure(query->extra_state, status, &error);
    return error;
}

static int query_request(const struct callback *callback, void *extra_state, MPI_Status *status)
{
    IN_CALLBACK();
    struct query query = {(takes_3 *)callback->function, extra_state};
    return abi_error_in(abi_query(call_query, &query, status));
}

static int free_request(const struct callback *callback, void *extra_state)
{
    IN_CALLBACK();
    MPI_Fint error = MPI_SUCCESS;
    CALL(2, extra_state, &error);
    return abi_error_in(error);
}

static int cancel_request(const struct callback *callback, void *extra_state, bool complete)
{
    IN_CALLBACK();
    MPI_Fint logical = complete, error = MPI_SUCCESS;
    CALL(3, extra_state, &logical, &error);
    return abi_error_in(error);
}

static int convert_data(const struct callback *callback, void *in_memory, struct object *datatype,
                        int64_t count, void *in_file, int64_t position, void *extra_state)
{
    IN_CALLBACK();
    MPI_Fint handle = abi_integer(datatype, MPI_DATATYPE_NULL), error = MPI_SUCCESS;
    CALL(7, in_memory, &handle, &count, in_file, &position, &(MPI_Aint){(MPI_Aint)extra_state},
         &error);
    return abi_error_in(error);
}

static int file_extent(const struct callback *callback, struct object *datatype, int64_t *extent,
                       void *extra_state)
{
    IN_CALLBACK();
    MPI_Fint handle = abi_integer(datatype, MPI_DATATYPE_NULL), error = MPI_SUCCESS;
    CALL(4, &handle, extent, &(MPI_Aint){(MPI_Aint)extra_state}, &error);
    return abi_error_in(error);
}

static const struct caller fortran_caller = {
    .reduce = reduce,
    .copy_attribute = copy_attribute,
    .delete_attribute = delete_attribute,
    .handle_error = handle_error,
    .query_request = query_request,
    .free_request = free_request,
    .cancel_request = cancel_request,
    .convert_data = convert_data,
    .file_extent = file_extent,
};

struct callback callback_of(void (*function)(void), bool large)
{
    for (const struct lucid_procedure *each = lucid_binding.procedures; each; each = each->next)
        if (each->function == function)
            return (struct callback){function, &fortran_caller, large, each->narrow};
    return (struct callback){function, &c_caller, large};
}
