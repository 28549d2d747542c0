// Measures and checks the buffers of a collective.
#include "coll/blocks.h"

int64_t blocks_bytes(const struct blocks *blocks, int count)
{
    if (!blocks->counts && !blocks->types)
        return count * blocks->count * blocks->type->size;
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += block_bytes(block_of(blocks, i));
    return bytes;
}

int64_t blocks_largest(const struct blocks *blocks, int count)
{
    if (!blocks->counts)
        return blocks->count * blocks->type->size;
    int64_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes = max64(bytes, block_bytes(block_of(blocks, i)));
    return bytes;
}

int block_too_long(int64_t sent, int64_t room, int sender)
{
    return error_set(MPI_ERR_TRUNCATE,
                     "rank %d sent %lld bytes, but the buffer here holds %lld; give counts and "
                     "datatypes that agree on all ranks",
                     sender, (long long)sent, (long long)room);
}

int operands_disagree(void)
{
    return error_set(MPI_ERR_TRUNCATE, "the ranks gave operands of different sizes; give the same "
                                       "count and datatype on all ranks");
}

int check_block(const struct blocks *blocks, int i, const char *name)
{
    const struct block block = block_of(blocks, i);
    if (!block.count)
        return MPI_SUCCESS;
    if (!block.type)
        return error_set(MPI_ERR_TYPE,
                         "block %d of %s has %lld items of MPI_DATATYPE_NULL; only an empty block "
                         "needs no datatype",
                         i, name, (long long)block.count);
    const bool is_absolute = !blocks->buffer && blocks->displacements;
    if (!type_accepts_buffer(block.type, is_absolute ? block.start : blocks->buffer, block.count))
        return error_set(MPI_ERR_BUFFER, "%s is %s; it must be the address of the blocks", name,
                         blocks->buffer ? "MPI_IN_PLACE" : "NULL");
    return MPI_SUCCESS;
}

int check_blocks(const struct blocks *blocks, int count, const char *name)
{
    // With one datatype, only a buffer that is NULL or MPI_IN_PLACE needs checking.
    if (blocks->types || (uintptr_t)blocks->buffer <= (uintptr_t)MPI_IN_PLACE)
        for (int i = 0; i < count; i++)
            TRY(check_block(blocks, i, name));
    return MPI_SUCCESS;
}

int refuse_in_place(const struct comm *comm, const char *name)
{
    return error_set(
        MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which %s; give it a buffer of its own", name,
        comm_is_inter(comm) ? "has no meaning on an intercommunicator" : "only the root may give");
}

int refuse_overlap(const char *name)
{
    if (setting(alias_in_place))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_BUFFER,
                     "sendbuf and recvbuf name the same memory; give MPI_IN_PLACE as %s, or set "
                     "LUCID_ALIAS_IN_PLACE=on to treat it as that",
                     name);
}
