// Calls a C program's callbacks. Every handle can be passed as a pointer, so the types of a
// communicator's callbacks serve for those of other objects too.
#include "handle.h"
#include "translate.h"

static void *handle_for(struct object *object, void *null)
{
    return (void *)abi_handle(object, null);
}

static void reduce(const struct callback *callback, void *in, void *inout, int64_t count,
                   struct object *datatype)
{
    WITHOUT_CALL_LOCK();
    MPI_Datatype handle = handle_for(datatype, MPI_DATATYPE_NULL);
    if (callback->large)
        ((MPI_User_function_c *)callback->function)(in, inout, &count, &handle);
    else
        ((MPI_User_function *)callback->function)(in, inout, &(int){(int)count}, &handle);
}

static int copy_attribute(const struct callback *callback, struct object *owner, int keyval,
                          void *extra_state, void *value, void **copy, int *keep)
{
    WITHOUT_CALL_LOCK();
    MPI_Comm_copy_attr_function *function = (MPI_Comm_copy_attr_function *)callback->function;
    if (function != MPI_COMM_NULL_COPY_FN && function != MPI_COMM_DUP_FN)
        return abi_error_in(
            function(handle_for(owner, NULL), keyval, extra_state, value, copy, keep));
    *keep = function == MPI_COMM_DUP_FN;
    *copy = value;
    return MPI_SUCCESS;
}

static int delete_attribute(const struct callback *callback, struct object *owner, int keyval,
                            void *value, void *extra_state)
{
    WITHOUT_CALL_LOCK();
    MPI_Comm_delete_attr_function *function = (MPI_Comm_delete_attr_function *)callback->function;
    if (function == MPI_COMM_NULL_DELETE_FN)
        return MPI_SUCCESS;
    return abi_error_in(function(handle_for(owner, NULL), keyval, value, extra_state));
}

static void handle_error(const struct callback *callback, struct object *subject, int *code)
{
    WITHOUT_CALL_LOCK();
    MPI_Comm handle = handle_for(subject, MPI_COMM_NULL);
    int abi_code = abi_error_out(*code);
    ((MPI_Comm_errhandler_function *)callback->function)(&handle, &abi_code);
    *code = abi_error_in(abi_code);
}

static int query_request(const struct callback *callback, void *extra_state, MPI_Status *status)
{
    WITHOUT_CALL_LOCK();
    return abi_error_in(
        abi_query((int (*)(void *, void *))callback->function, extra_state, status));
}

static int free_request(const struct callback *callback, void *extra_state)
{
    WITHOUT_CALL_LOCK();
    return abi_error_in(((MPI_Grequest_free_function *)callback->function)(extra_state));
}

static int cancel_request(const struct callback *callback, void *extra_state, bool complete)
{
    WITHOUT_CALL_LOCK();
    return abi_error_in(
        ((MPI_Grequest_cancel_function *)callback->function)(extra_state, complete));
}

static int convert_data(const struct callback *callback, void *in_memory, struct object *datatype,
                        int64_t count, void *in_file, int64_t position, void *extra_state)
{
    WITHOUT_CALL_LOCK();
    MPI_Datatype handle = handle_for(datatype, MPI_DATATYPE_NULL);
    if (callback->large)
        return abi_error_in(((MPI_Datarep_conversion_function_c *)callback->function)(
            in_memory, handle, count, in_file, position, extra_state));
    return abi_error_in(((MPI_Datarep_conversion_function *)callback->function)(
        in_memory, handle, (int)count, in_file, position, extra_state));
}

static int file_extent(const struct callback *callback, struct object *datatype, int64_t *extent,
                       void *extra_state)
{
    WITHOUT_CALL_LOCK();
    MPI_Datatype handle = handle_for(datatype, MPI_DATATYPE_NULL);
    return abi_error_in(
        ((MPI_Datarep_extent_function *)callback->function)(handle, extent, extra_state));
}

const struct caller c_caller = {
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
