// Random operations on groups, against plain lists of world ranks.
// RUN: ranks=9
#include "expect.h"

enum { RANKS = 9, KEPT = 8 };

struct model {
    MPI_Group group;
    int size, members[RANKS];
};

static MPI_Group world;

static int place_in(const struct model *model, int member)
{
    for (int rank = 0; rank < model->size; rank++)
        if (model->members[rank] == member)
            return rank;
    return MPI_UNDEFINED;
}

static void add_filtered(struct model *to, const struct model *from, const struct model *other,
                         bool shared)
{
    for (int rank = 0; rank < from->size; rank++)
        if ((place_in(other, from->members[rank]) != MPI_UNDEFINED) == shared)
            to->members[to->size++] = from->members[rank];
}

static struct model select_members(const struct model *from, uint64_t *seed)
{
    struct model chosen = {0}, rest = {0};
    int ranks[RANKS], range[1][3];
    const bool by_range = from->size && random_below(seed, 2);
    if (by_range) {
        const int first = random_below(seed, from->size), last = random_below(seed, from->size);
        const int step = (1 + random_below(seed, 3)) * (last < first ? -1 : 1);
        memcpy(range, (int[]){first, last, step}, sizeof range);
        for (int rank = first; step > 0 ? rank <= last : rank >= last; rank += step)
            chosen.members[chosen.size++] = from->members[rank];
    }
    for (int tries = by_range ? 0 : random_below(seed, 2 * from->size + 1); tries > 0; tries--) {
        const int rank = random_below(seed, from->size);
        if (place_in(&chosen, from->members[rank]) == MPI_UNDEFINED) {
            ranks[chosen.size] = rank;
            chosen.members[chosen.size++] = from->members[rank];
        }
    }
    add_filtered(&rest, from, &chosen, false);
    const bool include = random_below(seed, 2);
    struct model made = include ? chosen : rest;
    if (by_range)
        (include ? MPI_Group_range_incl : MPI_Group_range_excl)(from->group, 1, range, &made.group);
    else
        (include ? MPI_Group_incl : MPI_Group_excl)(from->group, chosen.size, ranks, &made.group);
    return made;
}

static struct model combine(const struct model *a, const struct model *b, int operation)
{
    struct model made = {0};
    if (operation == 0) {
        made = *a;
        add_filtered(&made, b, a, false);
        MPI_Group_union(a->group, b->group, &made.group);
    } else {
        add_filtered(&made, a, b, operation == 1);
        (operation == 1 ? MPI_Group_intersection : MPI_Group_difference)(a->group, b->group,
                                                                         &made.group);
    }
    return made;
}

static void verify(const struct model *model, const struct model *other)
{
    int number, all[RANKS], translated[RANKS];
    MPI_Group_size(model->group, &number);
    CHECK_EQUAL(number, model->size);
    CHECK_EQUAL(model->group == MPI_GROUP_EMPTY, model->size == 0);
    MPI_Group_rank(model->group, &number);
    CHECK_EQUAL(number, place_in(model, rank_in(MPI_COMM_WORLD)));
    for (int rank = 0; rank < RANKS; rank++)
        all[rank] = rank;
    MPI_Group_translate_ranks(world, RANKS, all, model->group, translated);
    for (int rank = 0; rank < RANKS; rank++)
        CHECK_EQUAL(translated[rank], place_in(model, rank));

    struct model shared = {0};
    add_filtered(&shared, model, other, true);
    const bool same_set = shared.size == model->size && shared.size == other->size;
    const bool same_order = memcmp(model->members, other->members, shared.size * sizeof(int)) == 0;
    MPI_Group_compare(model->group, other->group, &number);
    CHECK_EQUAL(number, !same_set ? MPI_UNEQUAL : same_order ? MPI_IDENT : MPI_SIMILAR);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    uint64_t seed = test_seed();
    struct model kept[KEPT];
    for (int i = 0; i < KEPT; i++) {
        kept[i] = (struct model){.size = RANKS, .members = {0, 1, 2, 3, 4, 5, 6, 7, 8}};
        MPI_Comm_group(MPI_COMM_WORLD, &kept[i].group);
    }
    for (int round = 0; round < 5000; round++) {
        const struct model *a = &kept[random_below(&seed, KEPT)];
        const struct model *b = &kept[random_below(&seed, KEPT)];
        const int operation = random_below(&seed, 7) - 2; // unions keep the groups from dwindling
        const struct model made =
            operation > 2 ? select_members(a, &seed) : combine(a, b, operation < 0 ? 0 : operation);
        verify(&made, b);
        struct model *replaced = &kept[1 + random_below(&seed, KEPT - 1)];
        MPI_Group_free(&replaced->group);
        *replaced = made;
    }

    MPI_Group group;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Group_incl(world, 2, ((int[]){1, 1}), &group), MPI_ERR_RANK, "rank 1 again");
    CHECK_FAILS(MPI_Group_excl(world, 1, (int[]){9}, &group), MPI_ERR_RANK, "from 0 to 8");
    CHECK_FAILS(MPI_Group_range_incl(world, 1, ((int[][3]){{0, 3, 0}}), &group), MPI_ERR_ARG,
                "steps of 0");
    CHECK(MPI_Group_fromint(MPI_Group_toint(world)) == world);
    MPI_Finalize();
}
