// Waiting for a board's cells.
#include "coll/cell.h"

#include "core/progress.h"

enum { WATCHED_BYTES = 2 * CACHE_LINE };

// The wait's peer is the first rank that has yet to post.
struct posting {
    struct wait wait;
    const struct board *board;
    int64_t bytes;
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

// Short data then crosses beside its head, and not after it.
static bool all_have_posted_short_data(void *argument)
{
    const struct posting *posting = argument;
    const struct board *board = posting->board;
    const int peer = posting->wait.peer + (posting->wait.peer == board->rank);
    for (int64_t i = 0; peer < board->size && i < posting->bytes; i += CACHE_LINE)
        __builtin_prefetch(cell_data(cell_from(board, peer), posting->bytes) + i);
    return all_have_posted(argument);
}

// Waking comes last, so that a sleeper is woken only once it can go on.
void cells_await(struct board *board, int64_t likely_bytes)
{
    board->cell_round++;
    struct posting posting = {
        {.is_over = all_have_posted, .argument = &posting, .comm = board->comm, .tag = MPI_ANY_TAG},
        board,
        likely_bytes};
    const bool is_short = likely_bytes > HEAD_BYTES && likely_bytes <= WATCHED_BYTES;
    if (is_short)
        posting.wait.is_over = all_have_posted_short_data;
    if (is_short || !all_have_posted(&posting))
        wait_until(&posting.wait);
    board_wake_others(board);
}

void cells_meet(struct board *board)
{
    for_each_other (board, peer)
        cell_post(board, cell_to(board, peer), 0, false);
    cells_await(board, 0);
}
