// Independent access: one rank reads or writes with no help from the others.
#include "comm/failure.h"
#include "io/access.h"
#include "io/range_locks.h"
#include "mpit/events.h"

#include <stdlib.h>

struct bounds access_bounds(const struct access *access)
{
    const struct view *view = &access->file->view;
    const int64_t bytes = access->stream.bytes;
    if (!view->is_monotonic || !bytes)
        return (struct bounds){0, bytes ? INT64_MAX : 0};
    return (struct bounds){view_locate(view, access->view_byte),
                           view_locate(view, access->view_byte + bytes - 1) + 1};
}

// Reads or writes the runs of `list`. Clears `more` if a read reaches the end of the file.
static int move_list(struct disk *disk, struct stream *stream, bool writing,
                     const struct run_list *list, struct io_buffer *scratch, bool *more)
{
    char *packed;
    int64_t got;
    if (writing) {
        TRY(stream_produce(stream, list->bytes, &packed));
        return disk_write(disk, list, packed, scratch);
    }
    TRY(disk_read(disk, list, stream_reserve(stream, list->bytes), scratch, &got));
    *more = got == list->bytes;
    return stream_consume(stream, got);
}

// Works through the file in steps of cb_buffer_size. A run that needs no staging is never split.
static int move_all(const struct access *access, struct stream *stream)
{
    struct file *file = access->file;
    struct run_list list = {0};
    struct io_buffer scratch = {0};
    struct cursor cursor;
    cursor_start(&cursor, &file->view, access->view_byte, stream->bytes);
    int error = MPI_SUCCESS;
    bool more = true;
    for (int64_t start, end; more && !error && cursor_peek(&cursor, &start, &end);) {
        const int64_t limit = start + min64(file->hints.buffer_size, INT64_MAX - start);
        cursor_take(&cursor, stream_is_unstaged(stream) ? max64(limit, end) : limit, &list);
        error = move_list(&file->disk, stream, access_writes(access), &list, &scratch, &more);
    }
    walk_end(&cursor.walk);
    free(list.buffer.bytes);
    free(scratch.bytes);
    return error;
}

static int move_all_locked(const struct access *access, struct stream *stream)
{
    const struct bounds bounds = access_bounds(access);
    struct file *file = access->file;
    const bool writing = access_writes(access);
    TRY(disk_lock(&file->disk, bounds.start, bounds.end, writing,
                  file->atomic && !file->range_locks));
    return disk_unlock(&file->disk, writing, move_all(access, stream));
}

// The program's conversion functions must not run under a lock. So all the data is converted before
// locking for a write, and after unlocking for a read.
static int convert_around_lock(struct access *access)
{
    struct stream *stream = &access->stream;
    struct stream converted = {.memory.bytes = stream->bytes, .bytes = stream->bytes};
    if (access_writes(access)) {
        TRY(stream_produce(stream, stream->bytes, &converted.memory.base));
        return move_all_locked(access, &converted);
    }
    converted.memory.base = stream_reserve(stream, stream->bytes);
    TRY(move_all_locked(access, &converted));
    return stream_consume(stream, converted.done);
}

int access_move(struct access *access)
{
    struct file *file = access->file;
    struct stream *stream = &access->stream;
    if (!stream->bytes)
        return MPI_SUCCESS;
    WITHOUT_CALL_LOCK();
    if (!file->atomic && !(access_writes(access) && disk_writes_need_lock(&file->disk)))
        return move_all(access, stream);
    if (access_runs_program_code(access))
        return convert_around_lock(access);
    return move_all_locked(access, stream);
}

bool access_needs_range_lock(const struct access *access)
{
    return access->file->atomic && access->file->range_locks && access->stream.bytes;
}

int access_run_independent(struct access *access)
{
    if (!access_needs_range_lock(access))
        return access_move(access);
    const struct bounds bounds = access_bounds(access);
    struct range_claim claim = range_claim_of(bounds.start, bounds.end, access_writes(access));
    TRY(range_locks_await(access->file, &claim));
    struct failure failure = {0};
    failure_note(&failure, access_move(access));
    claim.releases = true;
    failure_note(&failure, range_locks_await(access->file, &claim));
    return failure_raise(&failure, -1);
}

void access_end(struct access *access)
{
    const int64_t bytes = access->stream.done;
    free(access->stream.staging.bytes);
    if (access_writes(access))
        counter_add(file_bytes_written, bytes);
    else
        counter_add(file_bytes_read, bytes);
    event_raise(file_accessed, NULL, (int64_t)access->file->comm->id, access_writes(access),
                !!(access->flags & COLLECTIVELY), access->offset, bytes);
}
