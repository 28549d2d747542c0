// The individual and the shared file pointer.
#include "io/pointer.h"

#include "coll/coll.h"
#include "io/access.h"
#include "io/failure.h"
#include "io/file_api.h"
#include "object/scoped.h"

// Looked up at each use, so that the file holds no address of shared memory.
static _Atomic int64_t *shared_word(const struct file *file)
{
    return shm_map(file->shared_pointer, sizeof(int64_t));
}

int shared_pointer_open(struct file *file, int64_t offset)
{
    if (file->comm->rank == 0)
        file->shared_pointer = shm_allocate(sizeof(int64_t));
    TRY(coll_bcast(file->comm, &file->shared_pointer, sizeof file->shared_pointer, 0));
    _Atomic int64_t *word = file->shared_pointer.offset ? shared_word(file) : NULL;
    if (word && file->comm->rank == 0)
        atomic_store(word, offset);
    return agree_on_error(file->comm, word ? MPI_SUCCESS : error_no_memory());
}

void shared_pointer_close(struct file *file)
{
    if (file->comm->rank == 0 && file->shared_pointer.offset)
        shm_free(file->shared_pointer, sizeof(int64_t));
}

int64_t shared_pointer_add(struct file *file, int64_t distance)
{
    return atomic_fetch_add(shared_word(file), distance);
}

int shared_pointer_set(struct file *file, int64_t offset)
{
    if (file->comm->rank == 0)
        atomic_store(shared_word(file), offset);
    return coll_barrier(file->comm);
}

int shared_pointer_divide(struct file *file, int64_t length, int64_t *offset)
{
    struct comm *comm = file->comm;
    scoped int64_t *lengths = allocate_array(comm->size, sizeof *lengths);
    if (!lengths)
        return error_no_memory();
    TRY(coll_allgather(comm, &length, lengths, sizeof length));
    uint64_t total = 0, before = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        if (rank == comm->rank)
            before = total;
        total += lengths[rank];
    }
    int64_t start = comm->rank == 0 ? shared_pointer_add(file, (int64_t)total) : 0;
    TRY(coll_bcast(comm, &start, sizeof start, 0));
    *offset = (int64_t)(start + before);
    return MPI_SUCCESS;
}

static int find_target(struct file *file, int64_t present, int64_t offset, int whence,
                       int64_t *target)
{
    int64_t base = whence == MPI_SEEK_CUR ? present : 0;
    if (whence == MPI_SEEK_END) {
        TRY(disk_size(&file->disk, &base));
        base = view_end(&file->view, base);
    }
    if (__builtin_add_overflow(base, offset, target) || *target < 0)
        return error_set(MPI_ERR_ARG, "offset is %lld, counted from %lld; that is outside the view",
                         (long long)offset, (long long)base);
    return MPI_SUCCESS;
}

int lu_file_seek(struct file *fh, int64_t offset, int whence)
{
    int64_t target;
    TRY(file_check_seekable(fh));
    TRY(find_target(fh, load_relaxed(&fh->pointer), offset, whence, &target));
    store_relaxed(&fh->pointer, target);
    return MPI_SUCCESS;
}

int lu_file_get_position(struct file *fh, int64_t *offset)
{
    TRY(file_check_seekable(fh));
    *offset = load_relaxed(&fh->pointer);
    return MPI_SUCCESS;
}

int lu_file_seek_shared(struct file *fh, int64_t offset, int whence)
{
    TRY(file_check_seekable(fh));
    collectives_await(fh);
    TRY(agree_on_value(fh->comm, "offset", offset));
    int64_t target = 0;
    int error = MPI_SUCCESS;
    if (fh->comm->rank == 0)
        error = find_target(fh, shared_pointer_add(fh, 0), offset, whence, &target);
    TRY(agree_on_error(fh->comm, error));
    return shared_pointer_set(fh, target);
}

int lu_file_get_position_shared(struct file *fh, int64_t *offset)
{
    *offset = shared_pointer_add(fh, 0);
    return MPI_SUCCESS;
}
