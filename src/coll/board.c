// Making and leaving a board.
#include "coll/board.h"

#include "boot/boot.h"
#include "coll/coll.h"
#include "coll/junction.h"
#include "core/progress.h"
#include "tool/counters.h"

#include <stdlib.h>

enum {
    WISHES_FOR_A_BOARD = 16, // together they save about what making it costs
    BYTES_FOR_A_WISH = 64 << 10,
    PAGE_BYTES = 4096,
};

// What rank 0 tells the others.
struct offer {
    uint64_t offset; // 0 if there is to be no board
    int64_t stage_bytes;
    int64_t is_crowded;
};

static _Atomic int64_t boards_joined;

static size_t stages_offset(int size)
{
    return round_up((int64_t)(size * (2 * sizeof(struct slot) + sizeof(struct junction))),
                    PAGE_BYTES);
}

static size_t bytes_needed(int size, int64_t stage_bytes)
{
    return stages_offset(size) + 2 * (size_t)size * stage_bytes;
}

// Another job's memory goes away with that job, which may be before we free the communicator.
static bool can_share(const struct comm *comm)
{
    if (comm->size == 1 || comm_is_inter(comm))
        return false;
    for (int rank = 0; rank < comm->size; rank++)
        if (group_process(comm->group, rank) >= boot.size)
            return false;
    return true;
}

static struct offer make_offer(const struct comm *comm)
{
    struct offer offer = {.stage_bytes = round_up(setting(stage_bytes), PAGE_BYTES),
                          .is_crowded = machine_is_crowded};
    if (load_relaxed(&boards_joined) < setting(board_limit))
        offer.offset = shm_allocate(bytes_needed(comm->size, offer.stage_bytes)).offset;
    return offer;
}

static struct board *map_board(struct comm *comm, const struct offer *offer, struct shm_block block)
{
    const size_t bytes = bytes_needed(comm->size, offer->stage_bytes);
    struct board *board = malloc(sizeof *board);
    char *memory = board ? shm_map(block, bytes) : NULL;
    if (!memory) {
        free(board);
        return NULL;
    }
    *board = (struct board){
        .comm = comm,
        .stage_bytes = offer->stage_bytes,
        .is_crowded = offer->is_crowded,
        .slots = (struct slot *)memory,
        .junctions = (struct junction *)(memory + 2 * sizeof(struct slot) * comm->size),
        .stages = memory + stages_offset(comm->size),
        .block = block,
        .block_bytes = bytes,
    };
    atomic_fetch_add(&boards_joined, 1);
    return board;
}

static void unmap_board(struct board *board)
{
    shm_unmap(board->slots, board->block_bytes);
    atomic_fetch_sub(&boards_joined, 1);
    free(board);
}

static struct board *make_board(struct comm *comm)
{
    struct offer offer = comm->rank == 0 ? make_offer(comm) : (struct offer){0};
    if (coll_bcast(comm, &offer, sizeof offer, 0) || !offer.offset)
        return NULL;
    const struct shm_block block = {boot.job_id, offer.offset};
    struct board *board = map_board(comm, &offer, block);
    int all_have_it = board != NULL;
    if (!coll_allreduce(comm, MPI_IN_PLACE, &all_have_it, 1, MPI_INT, MPI_MIN) && all_have_it)
        return board;
    if (board)
        unmap_board(board);
    if (comm->rank == 0)
        shm_free(block, bytes_needed(comm->size, offer.stage_bytes));
    return NULL;
}

struct board *board_earn(struct comm *comm, int64_t bytes, bool insist)
{
    comm->board_wishes += 1 + (int)min64(bytes / BYTES_FOR_A_WISH, WISHES_FOR_A_BOARD);
    if (comm->board_wishes < WISHES_FOR_A_BOARD && !insist)
        return NULL;
    // That also keeps the collectives in make_board from coming here again, and a refused
    // communicator from asking often.
    comm->board_wishes = -16 * WISHES_FOR_A_BOARD;
    if (can_share(comm))
        comm->board = make_board(comm);
    return comm->board;
}

void coll_release(struct comm *comm)
{
    struct board *board = comm->board;
    if (!board)
        return;
    // The last to leave frees it, after all the others' reads.
    if (atomic_fetch_add(&board->junctions[0].ranks_gone, 1) + 1 == comm->size)
        shm_free(board->block, board->block_bytes);
    unmap_board(board);
    comm->board = NULL;
}
