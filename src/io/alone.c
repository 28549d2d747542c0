// An access that one rank does by itself.
#include "comm/failure.h"
#include "io/access.h"
#include "io/range_locks.h"
#include "mpit/events.h"

#include <stdlib.h>

void access_bounds(const struct access *access, int64_t *start, int64_t *end)
{
    const struct view *view = &access->file->view;
    *start = 0;
    *end = access->stream.bytes ? INT64_MAX : 0;
    if (view->orderly && access->stream.bytes) {
        *start = view_locate(view, access->skipped);
        *end = view_locate(view, access->skipped + access->stream.bytes - 1) + 1;
    }
}

// Sets `more` unless the file has ended.
static int move_list(struct disk *disk, struct stream *stream, bool writing,
                     const struct run_list *list, struct room *spare, bool *more)
{
    char *packed;
    int64_t got;
    if (writing) {
        TRY(stream_produce(stream, list->bytes, &packed));
        return disk_write(disk, list, packed, spare);
    }
    TRY(disk_read(disk, list, stream_make_room(stream, list->bytes), spare, &got));
    *more = got == list->bytes;
    return stream_consume(stream, got);
}

// A buffer's length of the file at a time, or a whole run if it needs no buffer.
static int move_all(const struct access *access, struct stream *stream)
{
    struct file *file = access->file;
    struct run_list list = {0};
    struct room spare = {0};
    struct cursor cursor;
    cursor_start(&cursor, &file->view, access->skipped, stream->bytes);
    int error = MPI_SUCCESS;
    bool more = true;
    for (int64_t start, end; more && !error && cursor_peek(&cursor, &start, &end);) {
        const int64_t limit = start + min64(file->hints.buffer_size, INT64_MAX - start);
        cursor_take(&cursor, stream_is_direct(stream) ? max64(limit, end) : limit, &list);
        error = move_list(&file->disk, stream, access_writes(access), &list, &spare, &more);
    }
    cursor_end(&cursor);
    free(list.room.bytes);
    free(spare.bytes);
    return error;
}

static bool locks_for_atomicity(const struct file *file)
{
    return file->atomic && !file->range_locks;
}

static int move_all_locked(const struct access *access, struct stream *stream)
{
    int64_t start, end;
    access_bounds(access, &start, &end);
    struct file *file = access->file;
    const bool writing = access_writes(access);
    TRY(disk_lock(&file->disk, start, end, writing, locks_for_atomicity(file)));
    return disk_unlock(&file->disk, writing, move_all(access, stream));
}

// The program's conversion functions must not run under the lock, so they do all their work before
// or after it.
static int convert_around_lock(struct access *access)
{
    struct stream *stream = &access->stream;
    struct stream converted = {.memory.bytes = stream->bytes, .bytes = stream->bytes};
    if (access_writes(access)) {
        TRY(stream_produce(stream, stream->bytes, &converted.memory.base));
        return move_all_locked(access, &converted);
    }
    converted.memory.base = stream_make_room(stream, stream->bytes);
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
    if (stream->datarep && stream->datarep->kind == DATAREP_REGISTERED)
        return convert_around_lock(access);
    return move_all_locked(access, stream);
}

bool access_needs_claim(const struct access *access)
{
    return access->file->atomic && access->file->range_locks && access->stream.bytes;
}

int access_alone(struct access *access)
{
    if (!access_needs_claim(access))
        return access_move(access);
    int64_t start, end;
    access_bounds(access, &start, &end);
    struct range_claim claim = range_claim_of(start, end, access_writes(access));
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
    free(access->stream.stage.bytes);
    if (access_writes(access))
        counter_add(file_bytes_written, bytes);
    else
        counter_add(file_bytes_read, bytes);
    event_raise(file_accessed, NULL, (int64_t)access->file->comm->id, access_writes(access),
                !!(access->manner & TOGETHER), access->offset, bytes);
}
