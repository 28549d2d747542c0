// The individual and the shared file pointer.
#include "io/pointer.h"

#include "coll/coll.h"
#include "coll/coll_api.h"
#include "comm/failure.h"
#include "io/access.h"
#include "io/file_api.h"
#include "io/pointer_server.h"

static int map_shared_word(struct file *file, int64_t offset, bool is_spread)
{
    if (file->shared_block.offset)
        file->shared_word = shm_map(file->shared_block, sizeof(int64_t));
    if (!file->shared_word)
        return error_no_memory();
    if (file->comm->rank != 0)
        return MPI_SUCCESS;
    atomic_store(file->shared_word, offset);
    return is_spread ? pointer_server_start(file->comm, file->shared_word, &file->pointer_server)
                     : MPI_SUCCESS;
}

int shared_pointer_open(struct file *file, int64_t offset)
{
    struct comm *comm = file->comm;
    int is_spread = !group_is_local(comm->group);
    TRY(coll_allreduce(comm, MPI_IN_PLACE, &is_spread, 1, MPI_INT, MPI_MAX));
    if (comm->rank == 0)
        file->shared_block = shm_allocate(sizeof(int64_t));
    if (!is_spread)
        TRY(coll_bcast(comm, &file->shared_block, sizeof file->shared_block, 0));
    const bool has_word = comm->rank == 0 || !is_spread;
    return agree_on_error(comm, has_word ? map_shared_word(file, offset, is_spread) : MPI_SUCCESS);
}

void shared_pointer_close(struct file *file)
{
    pointer_server_stop(file->pointer_server);
    if (file->shared_word)
        shm_unmap((void *)file->shared_word, sizeof(int64_t));
    if (file->comm->rank == 0 && file->shared_block.offset)
        shm_free(file->shared_block, sizeof(int64_t));
}

int64_t shared_pointer_add(struct file *file, int64_t distance)
{
    return file->shared_word ? atomic_fetch_add(file->shared_word, distance)
                             : pointer_server_add(file->comm, distance);
}

int shared_pointer_set(struct file *file, int64_t offset)
{
    if (file->comm->rank == 0)
        atomic_store(file->shared_word, offset);
    return coll_barrier(file->comm);
}

int shared_pointer_divide(struct file *file, int64_t length, int64_t *offset)
{
    struct comm *comm = file->comm;
    const int last = comm->size - 1;
    uint64_t before = 0;
    TRY(lu_exscan(&length, &before, 1, predefined(MPI_UINT64_T), predefined(MPI_SUM), comm,
                  BLOCKING));
    int64_t start = comm->rank == last ? shared_pointer_add(file, (int64_t)(before + length)) : 0;
    TRY(coll_bcast(comm, &start, sizeof start, last));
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
