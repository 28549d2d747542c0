// Rank 0's part: the proof of a deadlock, from copies of all notices. The network is locked.
//
// A copy may be old, but its checks count only from the first that answers this round's summons.
#include "observe/bulletin.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>

// In a large job, looking may take one part in so many of rank 0's time.
enum { LARGE_JOB = 1000, REST_FACTOR = 50 };
enum { MOST_LOOK_UPS = 8 };

static struct {
    struct copy {
        struct sighting newest;
        uint64_t round, checks_before;
    } * copies;
    uint64_t round;
    int64_t rests_until;
    int look_ups_left;
    struct verdict *verdict;
} judge;

static uint64_t spell(int rank)
{
    return judge.copies[rank].newest.spell;
}

static int first_outside(struct rank_range range, const uint64_t *set)
{
    for (int64_t rank = range.first; rank <= range.last; rank += range.stride) {
        if (!rank_set_has(set, (int)rank))
            return (int)rank;
        if (range.stride == 1 && set[rank / 64] == UINT64_MAX)
            rank |= 63;
    }
    return -1;
}

// A node whose ranks have all ended posts nothing.
static void ask_after(int rank)
{
    if (launcher_name && rank != boot.rank && judge.look_ups_left-- > 0 &&
        network_knows_ended(rank))
        judge.copies[rank].newest.spell = SPELL_FOR_EVER;
}

static bool could_be_rescued(int rank, const uint64_t *set)
{
    const struct sighting *sighting = &judge.copies[rank].newest;
    for (int i = 0; i < sighting->range_count; i++) {
        const int rescuer = first_outside(sighting->rescuers[i], set);
        if (rescuer >= 0) {
            ask_after(rescuer);
            return true;
        }
    }
    return false;
}

// The lowest blocked rank that each node has in the set. The caller frees it.
static uint64_t *spokesmen_of(const uint64_t *set)
{
    uint64_t *spokesmen = allocate_or_die(rank_set_words(boot.size) * sizeof *set);
    uint64_t *nodes = node_set_create();
    for_each_rank_in (rank, set) {
        if (!is_blocked(spell(rank)) || rank_set_has(nodes, boot_node_of(rank)))
            continue;
        rank_set_add(nodes, boot_node_of(rank));
        rank_set_add(spokesmen, rank);
    }
    free(nodes);
    return spokesmen;
}

static void begin_counting(const uint64_t *set)
{
    const struct summons summons = {ASIDE_SUMMONS, .round = ++judge.round};
    uint64_t *spokesmen = spokesmen_of(set);
    for_each_rank_in (rank, spokesmen)
        network_send_out_of_band(rank, &summons, sizeof summons);
    free(spokesmen);
}

static uint64_t checks(int rank)
{
    const struct copy *copy = &judge.copies[rank];
    if (copy->round == judge.round)
        return copy->newest.checks - copy->checks_before;
    ask_after(rank);
    return 0;
}

// Our own launcher lets the speaker's `lucid` see all nodes. Under another, they send their parts.
static void give_verdict(const uint64_t *stuck)
{
    struct verdict *verdict = judge.verdict = allocate_or_die(sizeof *verdict);
    *verdict = (struct verdict){.kind = ASIDE_VERDICT, .speaker = -1};
    memcpy(verdict->stuck, stuck, verdict_words() * sizeof *stuck);
    uint64_t *spokesmen = spokesmen_of(stuck);
    for_each_rank_in (rank, spokesmen) {
        if (verdict->speaker < 0)
            verdict->speaker = rank;
        else if (boot.nodes && !launcher_name)
            verdict->pictures++;
        else
            rank_set_remove(spokesmen, rank);
    }
    for_each_rank_in (rank, spokesmen)
        network_send_out_of_band(rank, verdict, verdict_size());
    free(spokesmen);
}

static void look(void)
{
    static const struct witness copies = {spell, could_be_rescued, begin_counting, checks,
                                          3 * SECOND};
    const int64_t start = clock_now();
    if (start < judge.rests_until)
        return;
    judge.look_ups_left = MOST_LOOK_UPS;
    uint64_t *stuck = proof_advance(&copies);
    if (stuck)
        give_verdict(stuck);
    free(stuck);
    if (boot.size > LARGE_JOB)
        judge.rests_until = start + REST_FACTOR * (clock_now() - start);
}

static bool makes_sense(const struct sighting *sighting, int from)
{
    if ((unsigned)sighting->rank >= (unsigned)boot.size ||
        boot_node_of(sighting->rank) != boot_node_of(from) ||
        (unsigned)sighting->range_count > MOST_RANGES)
        return false;
    for (const struct rank_range *range = sighting->rescuers;
         range < sighting->rescuers + sighting->range_count; range++)
        if (range->first < 0 || range->last >= boot.size || range->stride < 1)
            return false;
    return true;
}

static void take_sighting(const struct sighting *sighting, uint64_t round)
{
    struct copy *copy = &judge.copies[sighting->rank];
    if (sighting->spell < copy->newest.spell ||
        (sighting->spell == copy->newest.spell && sighting->checks < copy->newest.checks))
        return;
    copy->newest = *sighting;
    if (round == judge.round && copy->round != round) {
        copy->round = round;
        copy->checks_before = sighting->checks;
    }
}

bool judge_hear_bulletin(int from, const struct bulletin *bulletin, size_t size)
{
    if (bulletin->count > SIGHTINGS_IN_BULLETIN || size != bulletin_size(bulletin))
        return false;
    if (!judge.copies)
        judge.copies = allocate_or_die(boot.size * sizeof *judge.copies);
    for (uint32_t i = 0; i < bulletin->count; i++) {
        if (!makes_sense(&bulletin->sightings[i], from))
            return false;
        take_sighting(&bulletin->sightings[i], bulletin->round);
    }
    if (!judge.verdict)
        look();
    else if (boot_node_of(from) == boot_node_of(judge.verdict->speaker)) // in case it was lost
        network_send_out_of_band(judge.verdict->speaker, judge.verdict, verdict_size());
    return true;
}
