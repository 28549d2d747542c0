// Conversations between pairs of ranks, in which batons and trays change hands.
// RUN: ranks=2,5
// RUN: ranks=2 LUCID_RING_CELLS=2 LUCID_RING_BYTES=1k
// RUN: ranks=2 LUCID_SINGLE_COPY=off LUCID_EAGER_LIMIT=100
#include "check.h"

enum { MOST_BYTES = 200 << 10, MOST_IN_FLIGHT = 4, TURNS = 200 };

static int rank;
static unsigned char out[MOST_IN_FLIGHT][MOST_BYTES], in[MOST_IN_FLIGHT][MOST_BYTES + 1];

static unsigned char byte_of(int serial, int sender, int i)
{
    return (unsigned char)(serial * 7 + sender * 101 + i + (i >> 8));
}

// A turn is a few messages from one side or from both. Some receives are too short.
struct turn {
    int serial, count;
    int bytes[MOST_IN_FLIGHT], room[MOST_IN_FLIGHT];
    bool lower_speaks, higher_speaks, blocks;
};

static struct turn make_turn(uint64_t *state, int serial)
{
    static const int bounds[] = {9, 48, 48, 600, 20 << 10, 70 << 10, MOST_BYTES};
    const int speakers = 1 + random_below(state, 3);
    struct turn turn = {.serial = serial * MOST_IN_FLIGHT,
                        .count = random_below(state, 2) ? 1 : MOST_IN_FLIGHT,
                        .lower_speaks = speakers & 1,
                        .higher_speaks = speakers & 2};
    turn.blocks = random_below(state, 2);
    for (int i = 0; i < turn.count; i++) {
        turn.bytes[i] = random_below(state, bounds[random_below(state, 7)]);
        turn.room[i] = random_below(state, 12) ? turn.bytes[i] : turn.bytes[i] / 3;
    }
    return turn;
}

static void speak(const struct turn *turn, int peer)
{
    MPI_Request sends[MOST_IN_FLIGHT];
    for (int i = 0; i < turn->count; i++) {
        for (int j = 0; j < turn->bytes[i]; j++)
            out[i][j] = byte_of(turn->serial + i, rank, j);
        if (turn->blocks)
            MPI_Send(out[i], turn->bytes[i], MPI_BYTE, peer, i, MPI_COMM_WORLD);
        else
            MPI_Isend(out[i], turn->bytes[i], MPI_BYTE, peer, i, MPI_COMM_WORLD, &sends[i]);
    }
    MPI_Waitall(turn->blocks ? 0 : turn->count, sends, MPI_STATUSES_IGNORE);
}

static void take_turn(const struct turn *turn, int peer)
{
    const int expected = (peer < rank ? turn->lower_speaks : turn->higher_speaks) ? turn->count : 0;
    MPI_Request receives[MOST_IN_FLIGHT];
    for (int i = 0; i < expected; i++) {
        in[i][turn->room[i]] = 0xee;
        MPI_Irecv(in[i], turn->room[i], MPI_BYTE, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &receives[i]);
    }
    if (rank < peer ? turn->lower_speaks : turn->higher_speaks)
        speak(turn, peer);
    for (int i = 0; i < expected; i++) {
        MPI_Status status;
        CHECK_EQUAL(MPI_Wait(&receives[i], &status) != MPI_SUCCESS, turn->room[i] < turn->bytes[i]);
        CHECK_EQUAL(status.MPI_TAG, i);
        for (int j = 0; j < turn->room[i]; j++)
            CHECK(in[i][j] == byte_of(turn->serial + i, peer, j));
        CHECK_EQUAL(in[i][turn->room[i]], 0xee);
    }
}

// With two cells to a ring, their stamps come round again while the baton does the work.
static void outlast_the_stamps(int peer)
{
    for (int ball = 0, got; ball < 70000; ball++) {
        if (rank < peer)
            MPI_Send(&ball, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(&got, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, ball);
        if (rank > peer)
            MPI_Send(&ball, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    rank = rank_in(MPI_COMM_WORLD);
    const int size = size_of(MPI_COMM_WORLD);
    uint64_t state = test_seed();
    for (int serial = 0; serial < TURNS * size; serial++) {
        const struct turn turn = make_turn(&state, serial);
        const int peer = (random_below(&state, size) + size - rank) % size;
        if (peer != rank)
            take_turn(&turn, peer);
    }
    if (getenv("LUCID_RING_CELLS"))
        outlast_the_stamps(1 - rank);
    MPI_Finalize();
    return 0;
}
