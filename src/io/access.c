// The MPI calls that read and write a file. Each finds its position in the view, and then runs as
// an independent access (independent.c) or a collective one (collective.c).
#include "io/access.h"

#include "io/pointer.h"
#include "object/status.h"

#include <assert.h>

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
    } else if (call->flags & BY_SHARED) {
        const int failed = call->flags & COLLECTIVELY
                               ? shared_pointer_add_ordered(file, length, &access->offset)
                               : shared_pointer_add(file, length, &access->offset);
        error = failed ? failed : error;
    }
    if (!error)
        error = view_offset_to_byte(&file->view, access->offset, access->stream.bytes,
                                    &access->view_byte);
    if (error)
        access->stream = (struct stream){0};
    return error;
}

static bool is_collective(const struct access_call *call)
{
    return call->flags & COLLECTIVELY && call->file->comm->size > 1;
}

static int start_collective(const struct access_call *call, bool blocks, struct request **request)
{
    worker_await(call->file);
    struct access access;
    TRY(check_mode(call->file, call->flags));
    const int error = prepare(&access, call);
    return collective_start(&access, error, blocks, request);
}

// Unlike request_wait, collectives_await is visible to deadlock detection. If it fails, the access
// still uses the program's buffer, so this waits for the request to end with that error.
static int await_access(struct file *file, struct request **request, MPI_Status *status)
{
    collectives_await(file);
    return request_wait(request, status);
}

static int run_independent(struct access *access, MPI_Status *status)
{
    worker_await(access->file);
    const int error = access_run_independent(access);
    if (error)
        access->stream.done = 0;
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, access->stream.done);
    access_end(access);
    return error;
}

int file_access(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
                struct datatype *type, MPI_Status *status)
{
    const struct access_call call = {file, flags, offset, buffer, count, type};
    if (is_collective(&call)) {
        struct request *request;
        TRY(start_collective(&call, true, &request));
        return await_access(file, &request, status);
    }
    struct access access;
    TRY(check_mode(file, flags));
    TRY(prepare(&access, &call));
    return run_independent(&access, status);
}

int file_start(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
               struct datatype *type, struct request **request)
{
    static const struct request_type finished_type = {.name = "a file access"};
    const struct access_call call = {file, flags, offset, buffer, count, type};
    if (is_collective(&call))
        return start_collective(&call, false, request);
    struct access access;
    TRY(check_mode(file, flags));
    TRY(prepare(&access, &call));
    if (worker_take(&access, request))
        return MPI_SUCCESS;
    struct request *made = request_create(&finished_type, file);
    if (!made) {
        access_end(&access);
        return error_no_memory();
    }
    const int error = run_independent(&access, &made->status);
    request_complete(made);
    if (error)
        request_abandon(made);
    else
        *request = made;
    return error;
}

int file_begin(struct file *file, int flags, int64_t offset, const void *buffer, int64_t count,
               struct datatype *type)
{
    if (file->split)
        return error_set(
            MPI_ERR_IO, "a split collective access of \"%s\" has begun already; end that one first",
            file->disk.path);
    file->split_flags = flags;
    return file_start(file, flags | COLLECTIVELY, offset, buffer, count, type, &file->split);
}

int file_end(struct file *file, int flags, MPI_Status *status)
{
    if (!file->split || file->split_flags != flags)
        return error_set(MPI_ERR_IO, "the matching _begin call has not been made for \"%s\"",
                         file->disk.path);
    return await_access(file, &file->split, status);
}
