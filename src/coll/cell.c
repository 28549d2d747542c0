// Waiting for a board's cells.
#include "coll/cell.h"

#include "core/progress.h"

// The wait's peer is the first rank that has yet to post.
struct posting {
    struct wait wait;
    const struct board *board;
};

static always_inline bool all_have_posted(void *argument)
{
    struct posting *posting = argument;
    const struct board *board = posting->board;
    for (int *peer = &posting->wait.peer; *peer < board->size; ++*peer)
        if (*peer != board->rank &&
            load_acquire(&cell_from(board, *peer)->round) != board->cell_round)
            return false;
    return true;
}

// Waking comes last, so that a sleeper is woken only once it can go on.
void cells_await(struct board *board)
{
    board->cell_round++;
    struct posting posting = {
        {.is_over = all_have_posted, .argument = &posting, .comm = board->comm, .tag = MPI_ANY_TAG},
        board};
    if (!all_have_posted(&posting))
        wait_until(&posting.wait);
    board_wake_others(board);
}

void cells_meet(struct board *board)
{
    for_each_other (board, peer)
        cell_post(board, cell_to(board, peer), 0, false);
    cells_await(board);
}
