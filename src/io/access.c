// The MPI calls that read and write a file. Each finds its position in the view, and then runs as
// an independent access (independent.c) or a collective one (collective.c).
#include "io/access.h"

#include "io/access_api.h"
#include "io/pointer.h"
#include "object/status.h"

#include <assert.h>

// The arguments of a read or write call.
struct access_call {
    struct file *file;
    int flags;
    int64_t offset;
    const void *buffer;
    int64_t count;
    struct datatype *type;
};

// The access mode is the same on all ranks, so in a collective call all or none of them fail here.
static int check_mode(const struct file *file, int flags)
{
    if (flags & WRITING)
        TRY(file_check_writable(file));
    else if (file->amode & MPI_MODE_WRONLY)
        return error_set(MPI_ERR_ACCESS, "\"%s\" was opened with MPI_MODE_WRONLY", file->disk.path);
    return flags & BY_SHARED ? MPI_SUCCESS : file_check_seekable(file);
}

static int open_stream(struct stream *stream, const struct access_call *call)
{
    const struct view *view = &call->file->view;
    TRY(stream_start(stream, call->buffer, view->tile->size ? call->count : 0, call->type,
                     view->datarep, call->flags & WRITING));
    if (stream->bytes % view->etype_size == 0)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TYPE,
                     "the data has %lld bytes and the view's etype has %lld; only whole etypes can "
                     "be accessed",
                     (long long)stream->bytes, (long long)view->etype_size);
}

// Fills in `access`, and advances the file pointer that it uses. After an error the access is
// empty, so that the rank can still take part in a collective call.
static int prepare(struct access *access, const struct access_call *call)
{
    assert(__builtin_popcount(call->flags & (BY_POINTER | BY_SHARED | BY_OFFSET)) == 1);
    struct file *file = call->file;
    *access = (struct access){.file = file, .flags = call->flags, .offset = call->offset};
    int error = open_stream(&access->stream, call);
    const int64_t length = error ? 0 : access->stream.bytes / file->view.etype_size;
    if (call->flags & BY_POINTER) {
        access->offset = atomic_fetch_add_explicit(&file->pointer, length, memory_order_relaxed);
    } else if (call->flags & BY_SHARED && call->flags & COLLECTIVELY) {
        collectives_await(file);
        const int failed = shared_pointer_divide(file, length, &access->offset);
        error = failed ? failed : error;
    } else if (call->flags & BY_SHARED) {
        access->offset = shared_pointer_add(file, length);
    }
    if (!error)
        error = view_skip(&file->view, access->offset, access->stream.bytes, &access->skipped);
    if (error)
        access->stream = (struct stream){0};
    return error;
}

static bool is_collective(const struct access_call *call)
{
    return call->flags & COLLECTIVELY && call->file->comm->size > 1;
}

static int start_collective(const struct access_call *call, struct request **request)
{
    struct access access;
    TRY(check_mode(call->file, call->flags));
    const int error = prepare(&access, call);
    return collective_start(&access, error, request);
}

static int run(struct access_call call, MPI_Status *status)
{
    if (is_collective(&call)) {
        struct request *request;
        TRY(start_collective(&call, &request));
        collectives_await(call.file); // unlike request_wait, it is visible to deadlock detection
        return request_wait(&request, status);
    }
    struct access access;
    TRY(check_mode(call.file, call.flags));
    TRY(prepare(&access, &call));
    const int error = access_run_independent(&access);
    if (error)
        access.stream.done = 0;
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, access.stream.done);
    access_end(&access);
    return error;
}

static int start(struct access_call call, struct request **request)
{
    static const struct request_type finished_type = {.name = "a file access"};
    if (is_collective(&call))
        return start_collective(&call, request);
    struct request *made = request_create(&finished_type, call.file);
    if (!made)
        return error_no_memory();
    const int error = run(call, &made->status);
    request_complete(made);
    if (error)
        request_abandon(made);
    else
        *request = made;
    return error;
}

static int begin(struct access_call call)
{
    struct file *file = call.file;
    if (file->split)
        return error_set(
            MPI_ERR_IO, "a split collective access of \"%s\" has begun already; end that one first",
            file->disk.path);
    file->split_flags = call.flags;
    call.flags |= COLLECTIVELY;
    return start(call, &file->split);
}

static int end(struct file *file, int flags, MPI_Status *status)
{
    if (!file->split || file->split_flags != flags)
        return error_set(MPI_ERR_IO, "the matching _begin call has not been made for \"%s\"",
                         file->disk.path);
    collectives_await(file);
    return request_wait(&file->split, status);
}

// Defines the blocking, nonblocking and split collective calls for reading or for writing.
#define DEFINE_CALLS(verb, buffer_type, direction)                                                 \
    int lu_file_##verb(struct file *fh, buffer_type buf, int64_t count, struct datatype *datatype, \
                       MPI_Status *status, int variant)                                            \
    {                                                                                              \
        return run(CALL(direction, 0), status);                                                    \
    }                                                                                              \
    int lu_file_##verb##_at(struct file *fh, int64_t offset, buffer_type buf, int64_t count,       \
                            struct datatype *datatype, MPI_Status *status, int variant)            \
    {                                                                                              \
        return run(CALL(direction, offset), status);                                               \
    }                                                                                              \
    int lu_file_i##verb(struct file *fh, buffer_type buf, int64_t count,                           \
                        struct datatype *datatype, struct request **request, int variant)          \
    {                                                                                              \
        return start(CALL(direction, 0), request);                                                 \
    }                                                                                              \
    int lu_file_i##verb##_at(struct file *fh, int64_t offset, buffer_type buf, int64_t count,      \
                             struct datatype *datatype, struct request **request, int variant)     \
    {                                                                                              \
        return start(CALL(direction, offset), request);                                            \
    }                                                                                              \
    int lu_file_##verb##_begin(struct file *fh, buffer_type buf, int64_t count,                    \
                               struct datatype *datatype, int variant)                             \
    {                                                                                              \
        return begin(CALL(direction, 0));                                                          \
    }                                                                                              \
    int lu_file_##verb##_at_begin(struct file *fh, int64_t offset, buffer_type buf, int64_t count, \
                                  struct datatype *datatype, int variant)                          \
    {                                                                                              \
        return begin(CALL(direction, offset));                                                     \
    }                                                                                              \
    int lu_file_##verb##_end(struct file *fh, buffer_type buf, MPI_Status *status, int variant)    \
    {                                                                                              \
        return end(fh, variant | (direction), status);                                             \
    }

#define CALL(direction, offset) \
    ((struct access_call){fh, variant | (direction), offset, buf, count, datatype})

DEFINE_CALLS(read, void *, 0)
DEFINE_CALLS(write, const void *, WRITING)
