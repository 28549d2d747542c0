// Every way to make a communicator from another, with random colours and keys.
// RUN: ranks=1,2,7
#include "members.h"

static int rank, size;
static uint64_t seed;

// The random choices of all ranks. Every rank draws the same numbers.
struct draw {
    int side[MOST_RANKS], color[MOST_RANKS], key[MOST_RANKS];
};

enum { KEYS = 3, ANY = -1 };

static struct draw draw(void)
{
    struct draw drawn;
    for (int i = 0; i < size; i++) {
        drawn.side[i] = i < 2 ? i : random_below(&seed, 2);
        drawn.color[i] = random_below(&seed, 5) ? random_below(&seed, 2) : MPI_UNDEFINED;
        drawn.key[i] = random_below(&seed, KEYS);
    }
    return drawn;
}

// Lists the world ranks on one side. Given a colour, lists only those that have it, ordered by key.
static int list(const struct draw *drawn, int side, int color, int *members)
{
    int count = 0;
    for (int key = 0; key < (color == ANY ? 1 : KEYS); key++)
        for (int i = 0; i < size; i++)
            if ((side == ANY || drawn->side[i] == side) &&
                (color == ANY || (drawn->color[i] == color && drawn->key[i] == key)))
                members[count++] = i;
    return color == MPI_UNDEFINED ? 0 : count;
}

static void expect(MPI_Comm comm, int count, const int *members)
{
    CHECK_EQUAL(comm == MPI_COMM_NULL, count == 0);
    if (count)
        check_and_free(comm, rank, count, members);
}

static MPI_Group group_of(int count, const int *members)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, members, &group);
    MPI_Group_free(&world);
    return group;
}

static void intracommunicators(const struct draw *drawn)
{
    int members[MOST_RANKS] = {0};
    const int count = list(drawn, ANY, drawn->color[rank], members);
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, drawn->color[rank], drawn->key[rank], &comm);
    expect(comm, count, members);
    MPI_Group group = group_of(count, members);
    MPI_Comm_create(MPI_COMM_WORLD, group, &comm);
    expect(comm, count, members);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &comm);
    expect(comm, count, members);
    MPI_Group_free(&group);
}

static void derive_from(MPI_Comm inter, const struct draw *drawn)
{
    const int side = drawn->side[rank];
    int members[MOST_RANKS] = {0}, result;
    MPI_Comm comm, second;
    MPI_Request request;
    MPI_Comm_idup(inter, &second, &request);
    MPI_Comm_dup(inter, &comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_compare(comm, second, &result);
    CHECK_EQUAL(result, MPI_CONGRUENT);
    expect(comm, list(drawn, !side, ANY, members), members);
    expect(second, list(drawn, !side, ANY, members), members);

    MPI_Comm_split(inter, drawn->color[rank], drawn->key[rank], &comm);
    expect(comm, list(drawn, !side, drawn->color[rank], members), members);
    MPI_Group group = group_of(list(drawn, side, 0, members), members);
    MPI_Comm_create(inter, group, &comm);
    expect(comm, drawn->color[rank] ? 0 : list(drawn, !side, 0, members), members);
    MPI_Group_free(&group);

    MPI_Intercomm_merge(inter, side == 0, &comm);
    list(drawn, 0, ANY, members + list(drawn, 1, ANY, members));
    expect(comm, size, members);
}

static void intercommunicators(const struct draw *drawn)
{
    const int side = drawn->side[rank];
    int members[MOST_RANKS] = {0};
    const int count = list(drawn, !side, ANY, members);
    CHECK(count > 0);
    MPI_Comm local, inter;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &local);
    MPI_Intercomm_create(local, size_of(local) - 1, MPI_COMM_WORLD, members[count - 1], 0, &inter);
    MPI_Comm_free(&local);
    derive_from(inter, drawn);
    expect(inter, count, members);
}

// A message may come before its communicator exists, and outlive the sender's handle.
static void early_and_late_messages(void)
{
    MPI_Comm first, second;
    MPI_Request requests[2];
    int got = -1, other;
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_dup(MPI_COMM_WORLD, &second);
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, second, &requests[0]);
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, second, &requests[1]);
    MPI_Comm_free(&second);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, first, &other, MPI_STATUS_IGNORE);
    CHECK(got == (rank + size - 1) % size && !other);
    MPI_Comm_free(&first);
}

static void names_and_hints(void)
{
    MPI_Comm comm, copy;
    MPI_Info info = info_with("mpi_assert_no_any_tag", " True\r\n");
    MPI_Info_set(info, "unknown", "hint");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    CHECK(info_says(info, "mpi_assert_no_any_tag", "true") && !info_says(info, "unknown", "hint"));
    MPI_Info_free(&info);
    MPI_Comm_set_name(comm, " halo  ");
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_info(copy, &info);
    CHECK(info_says(info, "mpi_assert_no_any_tag", "false"));
    MPI_Info_free(&info);
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Comm_get_name(comm, name, &length);
    CHECK(strcmp(name, " halo") == 0 && length == 5);
    MPI_Comm_get_name(copy, name, &length);
    CHECK_EQUAL(length, 0);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
}

// None of these may leave a rank waiting.
static void mistakes(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Comm_free(&comm), MPI_ERR_COMM, "MPI_COMM_WORLD, which cannot be freed");
    CHECK_FAILS(MPI_Comm_split(comm, -5, 0, &comm), MPI_ERR_ARG, "color is -5");
    CHECK_FAILS(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, size, 0, &comm),
                MPI_ERR_RANK, rank ? "the leader of one" : "remote_leader is");
    MPI_Group own = group_of(rank ? 1 : size, rank ? &rank : (int[]){0, 1, 2, 3, 4, 5, 6});
    if (rank == 0 && size > 1) {
        CHECK_FAILS(MPI_Comm_create(MPI_COMM_WORLD, own, &comm), MPI_ERR_GROUP, "did not all give");
    } else {
        MPI_Comm_create(MPI_COMM_WORLD, own, &comm);
        expect(comm, 1, &rank);
    }
    MPI_Group_free(&own);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    seed = test_seed();
    for (int round = 0; round < 40; round++) {
        const struct draw drawn = draw();
        intracommunicators(&drawn);
        if (size > 1)
            intercommunicators(&drawn);
        early_and_late_messages();
    }
    names_and_hints();
    mistakes();
    MPI_Finalize();
}
