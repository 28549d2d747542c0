// Chooses between ordinary and streaming stores; see fill.h.
//
// An ordinary store first takes its line from the reader's cache. A streaming store goes to memory,
// which is faster only if the two cores share no cache. Ranks can move between cores, and a virtual
// machine hides the topology, so both kinds are timed now and then.
#include "fill.h"

#include "common/clock.h"
#include "os/os.h"

// Ordinary stores show their true cost only if the previous lap of the buffer used them too.
enum { STREAMING_LAPS = 32, LAPS_BETWEEN_TRIALS = 8 };

static void fill_one_way(char *to, const char *from, int64_t bytes, bool streaming)
{
    (streaming ? copy_past_caches : copy_to_remote_lines)(to, from, bytes);
}

static float time_per_byte(char *to, const char *from, int64_t bytes, bool streaming)
{
    const int64_t start = clock_now();
    fill_one_way(to, from, bytes, streaming);
    return (float)(clock_now() - start + 1) / (float)bytes;
}

// A trial takes two calls: the first times ordinary stores, and the second streaming ones.
void fill_buffer(struct filling *filling, uint64_t position, uint64_t lap, char *to,
                 const char *from, int64_t bytes)
{
    if (position < filling->next_trial || position < 2 * lap) {
        fill_one_way(to, from, bytes, position < filling->streams_until);
    } else if (!filling->plain_cost) {
        filling->plain_cost = time_per_byte(to, from, bytes, false);
    } else {
        // Streaming must win clearly, since the reader then has to fetch the data from memory.
        const bool wins = 2 * time_per_byte(to, from, bytes, true) < filling->plain_cost;
        const uint64_t end = position + lap * (wins ? STREAMING_LAPS : LAPS_BETWEEN_TRIALS);
        *filling = (struct filling){.next_trial = end + lap, .streams_until = wins ? end : 0};
    }
}
