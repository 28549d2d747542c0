// The calls that read and write: each finds its place in the view, and then goes alone or with the
// other ranks.
#include "io/access.h"

#include "io/access_api.h"
#include "io/pointer.h"
#include "object/status.h"

// The arguments of any of them.
struct order {
    struct file *file;
    int manner;
    int64_t offset;
    const void *buffer;
    int64_t count;
    struct datatype *type;
};

// All ranks come to the same answer.
static int check_mode(const struct file *file, int manner)
{
    if (manner & WRITING)
        TRY(file_check_writable(file));
    else if (file->amode & MPI_MODE_WRONLY)
        return error_set(MPI_ERR_ACCESS, "\"%s\" was opened with MPI_MODE_WRONLY", file->disk.path);
    return manner & BY_SHARED ? MPI_SUCCESS : file_check_seekable(file);
}

static int open_stream(struct stream *stream, const struct order *order)
{
    const struct view *view = &order->file->view;
    TRY(stream_start(stream, order->buffer, view->tile->size ? order->count : 0, order->type,
                     view->datarep, order->manner & WRITING));
    if (stream->bytes % view->etype_size == 0)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TYPE,
                     "the data has %lld bytes and the view's etype has %lld; only whole etypes can "
                     "be accessed",
                     (long long)stream->bytes, (long long)view->etype_size);
}

// Moves the pointer that the access uses. One that has failed still takes part, with no data.
static int prepare(struct access *access, const struct order *order)
{
    struct file *file = order->file;
    *access = (struct access){.file = file, .manner = order->manner, .offset = order->offset};
    int error = open_stream(&access->stream, order);
    const int64_t length = error ? 0 : access->stream.bytes / file->view.etype_size;
    if (order->manner & BY_POINTER) {
        access->offset = atomic_fetch_add_explicit(&file->pointer, length, memory_order_relaxed);
    } else if (order->manner & BY_SHARED && order->manner & TOGETHER) {
        collectives_await(file);
        const int failed = shared_pointer_divide(file, length, &access->offset);
        error = failed ? failed : error;
    } else if (order->manner & BY_SHARED) {
        access->offset = shared_pointer_add(file, length);
    }
    if (!error)
        error = view_skip(&file->view, access->offset, access->stream.bytes, &access->skipped);
    if (error)
        access->stream = (struct stream){0};
    return error;
}

static bool needs_others(const struct order *order)
{
    return order->manner & TOGETHER && order->file->comm->size > 1;
}

static int start_with_others(const struct order *order, struct request **request)
{
    struct access access;
    TRY(check_mode(order->file, order->manner));
    const int error = prepare(&access, order);
    return collective_start(&access, error, request);
}

static int run(struct order order, MPI_Status *status)
{
    if (needs_others(&order)) {
        struct request *request;
        TRY(start_with_others(&order, &request));
        collectives_await(order.file); // unlike the request, it knows which ranks it waits for
        return request_wait(&request, status);
    }
    struct access access;
    TRY(check_mode(order.file, order.manner));
    TRY(prepare(&access, &order));
    const int error = access_alone(&access);
    if (error)
        access.stream.done = 0;
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, access.stream.done);
    access_end(&access);
    return error;
}

static int start(struct order order, struct request **request)
{
    static const struct request_type finished_type = {.name = "a file access"};
    if (needs_others(&order))
        return start_with_others(&order, request);
    struct request *made = request_create(&finished_type, order.file);
    if (!made)
        return error_no_memory();
    const int error = run(order, &made->status);
    request_complete(made);
    if (error)
        request_abandon(made);
    else
        *request = made;
    return error;
}

static int begin(struct order order)
{
    struct file *file = order.file;
    if (file->split)
        return error_set(
            MPI_ERR_IO, "a split collective access of \"%s\" has begun already; end that one first",
            file->disk.path);
    file->split_manner = order.manner;
    order.manner |= TOGETHER;
    return start(order, &file->split);
}

static int end(struct file *file, int manner, MPI_Status *status)
{
    if (!file->split || file->split_manner != manner)
        return error_set(MPI_ERR_IO, "the matching _begin call has not been made for \"%s\"",
                         file->disk.path);
    collectives_await(file);
    return request_wait(&file->split, status);
}

// The six ways to begin and the one to end, for one direction.
#define DEFINE_CALLS(verb, buffer_type, direction)                                                 \
    int lu_file_##verb(struct file *fh, buffer_type buf, int64_t count, struct datatype *datatype, \
                       MPI_Status *status, int variant)                                            \
    {                                                                                              \
        return run(ORDER(direction, 0), status);                                                   \
    }                                                                                              \
    int lu_file_##verb##_at(struct file *fh, int64_t offset, buffer_type buf, int64_t count,       \
                            struct datatype *datatype, MPI_Status *status, int variant)            \
    {                                                                                              \
        return run(ORDER(direction, offset), status);                                              \
    }                                                                                              \
    int lu_file_i##verb(struct file *fh, buffer_type buf, int64_t count,                           \
                        struct datatype *datatype, struct request **request, int variant)          \
    {                                                                                              \
        return start(ORDER(direction, 0), request);                                                \
    }                                                                                              \
    int lu_file_i##verb##_at(struct file *fh, int64_t offset, buffer_type buf, int64_t count,      \
                             struct datatype *datatype, struct request **request, int variant)     \
    {                                                                                              \
        return start(ORDER(direction, offset), request);                                           \
    }                                                                                              \
    int lu_file_##verb##_begin(struct file *fh, buffer_type buf, int64_t count,                    \
                               struct datatype *datatype, int variant)                             \
    {                                                                                              \
        return begin(ORDER(direction, 0));                                                         \
    }                                                                                              \
    int lu_file_##verb##_at_begin(struct file *fh, int64_t offset, buffer_type buf, int64_t count, \
                                  struct datatype *datatype, int variant)                          \
    {                                                                                              \
        return begin(ORDER(direction, offset));                                                    \
    }                                                                                              \
    int lu_file_##verb##_end(struct file *fh, buffer_type buf, MPI_Status *status, int variant)    \
    {                                                                                              \
        return end(fh, variant | (direction), status);                                             \
    }

#define ORDER(direction, offset) \
    ((struct order){fh, variant | (direction), offset, buf, count, datatype})

DEFINE_CALLS(read, void *, 0)
DEFINE_CALLS(write, const void *, WRITING)
