// Making and leaving a board.
#include "coll/board.h"

#include "boot/boot.h"
#include "coll/choice.h"
#include "coll/coll.h"
#include "core/progress.h"
#include "mpit/counters.h"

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

// A rank's cells hold as much as one stage, or else a little each. Where each round costs a turn of
// all ranks at the processors, they hold more.
static int64_t cell_bytes(int size, const struct offer *offer)
{
    const int64_t stages = offer->is_crowded && size > 2 && size <= FEW_RANKS ? 4 : 1;
    return round_up((stages * offer->stage_bytes + size - 2) / (size - 1), sizeof(struct head));
}

// Where each part starts. The slots come first.
struct plan {
    int64_t junctions, stages, cells, end;
};

static struct plan plan_of(int64_t size, const struct offer *offer)
{
    struct plan plan = {.junctions = 2 * size * (int64_t)sizeof(struct head)};
    plan.stages = round_up(plan.junctions + size * (int64_t)sizeof(struct junction), PAGE_BYTES);
    plan.cells = plan.stages + 2 * size * offer->stage_bytes;
    plan.end =
        plan.cells + size * size * (cell_bytes((int)size, offer) + (int64_t)sizeof(struct head));
    return plan;
}

// Another job's memory goes away with that job, which may be before we free the communicator.
static bool can_share(const struct comm *comm)
{
    return comm->size > 1 && !comm_is_inter(comm) && group_is_of_own_job(comm->group) &&
           group_is_near(comm->group);
}

static struct offer make_offer(const struct comm *comm)
{
    struct offer offer = {.stage_bytes = round_up(setting(stage_bytes), PAGE_BYTES),
                          .is_crowded = machine_is_crowded};
    if (load_relaxed(&boards_joined) < setting(board_limit))
        offer.offset = shm_allocate(plan_of(comm->size, &offer).end).offset;
    return offer;
}

static struct board *map_board(struct comm *comm, const struct offer *offer, struct shm_block block)
{
    const struct plan plan = plan_of(comm->size, offer);
    struct board *board = malloc(sizeof *board);
    char *memory = board ? shm_map(block, plan.end) : NULL;
    if (!memory) {
        free(board);
        return NULL;
    }
    *board = (struct board){
        .comm = comm,
        .rank = comm->rank,
        .size = comm->size,
        .cell_bytes = cell_bytes(comm->size, offer),
        .stage_bytes = offer->stage_bytes,
        .is_crowded = offer->is_crowded,
        .cells = memory + plan.cells,
        .stages = memory + plan.stages,
        .slots = (struct head *)memory,
        .junctions = (struct junction *)(memory + plan.junctions),
        .block = block,
        .block_bytes = plan.end,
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
        shm_free(block, plan_of(comm->size, &offer).end);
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

void board_wake_others(const struct board *board)
{
    for_each_other (board, peer)
        shm_wake(group_process(board->comm->group, peer));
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
