// Posts the notices of this node's ranks to the judge.
#include "observe/bulletin.h"

#include "boot/boot.h"
#include "common/clock.h"

// An unchanged bulletin is repeated ever more rarely, except while the judge counts checks.
#define LONGEST_PAUSE (8 * SECOND)
#define COUNTING_TIME (4 * SECOND)

// Shorter ones are common, and not worth a connection.
#define LONG_WAIT (400 * MILLISECOND)

// The network's lock guards it.
static struct {
    uint64_t round, spells_posted;
    int64_t counting_until, changed_at, repeat_at;
    struct bulletin draft;
} node;

static bool has(const _Atomic uint64_t *set, int rank)
{
    return !set || atomic_load(&set[rank / 64]) >> rank % 64 & 1;
}

static void add_rescuer(struct sighting *sighting, int rank)
{
    struct rank_range *last = sighting->rescuers + max64(sighting->range_count - 1, 0);
    if (sighting->range_count && (last->first == last->last || rank - last->last == last->stride))
        *last = (struct rank_range){last->first, rank, rank - last->last};
    else if (sighting->range_count < MOST_RANGES)
        sighting->rescuers[sighting->range_count++] = (struct rank_range){rank, rank, 1};
    else
        *last = (struct rank_range){last->first, rank, 1};
}

// If it moves meanwhile, the sighting is of the time between two spells.
static struct sighting sight(int rank)
{
    struct notice *notice = notice_of(rank);
    struct sighting sighting = {.rank = rank, .spell = atomic_load(&notice->spell)};
    sighting.checks = atomic_load(&notice->checks);
    if (!is_blocked(sighting.spell))
        return sighting;
    const _Atomic uint64_t *rescuers = rescuers_in_notice(rank);
    for (int other = 0; other < boot.size; other++)
        if (has(rescuers, other))
            add_rescuer(&sighting, other);
    sighting.spell += atomic_load(&notice->spell) != sighting.spell;
    return sighting;
}

static void post_draft(void)
{
    network_send_out_of_band(JUDGE, &node.draft, bulletin_size(&node.draft));
    node.draft.count = 0;
}

static void post(void)
{
    node.draft.kind = ASIDE_BULLETIN;
    node.draft.round = node.round;
    for (int rank = 0; rank < boot.size; rank++) {
        if (!process_is_near(rank))
            continue;
        if (node.draft.count == SIGHTINGS_IN_BULLETIN)
            post_draft();
        node.draft.sightings[node.draft.count++] = sight(rank);
    }
    post_draft();
}

// Spells only grow, so their sum changes whenever one does.
static uint64_t sum_of_spells(void)
{
    uint64_t sum = 0;
    for (int rank = 0; rank < boot.size; rank++) {
        const uint64_t spell = process_is_near(rank) ? atomic_load(&notice_of(rank)->spell) : 0;
        sum += spell == SPELL_FOR_EVER ? UINT32_MAX : spell;
    }
    return sum;
}

bool bulletins_post(const struct wait *wait)
{
    WITH_NETWORK_LOCKED();
    const int64_t now = clock_now();
    const bool is_counted = now < node.counting_until;
    if (is_counted || (now - wait->since > LONG_WAIT && is_lowest_blocked_neighbour())) {
        const uint64_t spells = sum_of_spells();
        if (spells != node.spells_posted) {
            node.spells_posted = spells;
            node.changed_at = node.repeat_at = now;
        }
        if (is_counted || now >= node.repeat_at) {
            node.repeat_at = now + min64((now - node.changed_at) / 2, LONGEST_PAUSE);
            post();
        }
    }
    return picture_is_due();
}

static bool hear_summons(const struct summons *summons, size_t size)
{
    if (size != sizeof *summons)
        return false;
    node.round = max64((int64_t)node.round, (int64_t)summons->round);
    node.counting_until = clock_now() + COUNTING_TIME;
    post();
    return true;
}

static bool hear(int from, const void *bytes, size_t size)
{
    if (from >= boot.size || size < sizeof(struct summons))
        return false;
    switch (*(const uint32_t *)bytes) {
    case ASIDE_BULLETIN:
        return boot.rank == JUDGE && judge_hear_bulletin(from, bytes, size);
    case ASIDE_SUMMONS:
        return hear_summons(bytes, size);
    case ASIDE_VERDICT:
        return picture_hear_verdict(bytes, size);
    case ASIDE_PICTURE:
        return picture_hear_piece(from, bytes, size);
    default:
        return false;
    }
}

before_main static void hook_in(void)
{
    network_set_out_of_band_handler(hear);
}
