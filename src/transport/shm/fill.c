// Writes long payloads into a ring with ordinary or streaming stores, whichever is faster.
//
// An ordinary store first takes its line from the reader's cache. A streaming store goes to memory,
// which is faster only if the two cores share no cache. Ranks can move between cores, and a virtual
// machine hides the topology, so both kinds are timed now and then.
#include "ring.h"

#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>

// Ordinary stores show their true cost only if the previous lap of the ring used them too.
enum { STREAMING_LAPS = 32, LAPS_BETWEEN_TRIALS = 8 };

static void fill_one_way(char *to, const char *from, int64_t bytes, bool streaming)
{
    int64_t done = 0;
    if (streaming) {
#pragma GCC unroll 4
        for (; done < (bytes & -CACHE_LINE); done += sizeof(__m128i))
            _mm_stream_si128((void *)(to + done), _mm_loadu_si128((const void *)(from + done)));
        _mm_sfence(); // the release that publishes the packet does not order such stores
    }
    memcpy(to + done, from + done, bytes - done);
}

static float time_per_byte(char *to, const char *from, int64_t bytes, bool streaming)
{
    const uint64_t start = __builtin_ia32_rdtsc();
    fill_one_way(to, from, bytes, streaming);
    return (float)(__builtin_ia32_rdtsc() - start) / (float)bytes;
}

// A trial takes two calls: the first times ordinary stores, and the second streaming ones.
void ring_fill(struct ring_writer *writer, char *to, const char *from, int64_t bytes)
{
    struct filling *filling = &writer->filling;
    const uint64_t position = writer->taken, lap = writer->end.payload_size;
    const bool has_choice = writer->end.pair_buffers && !(position & IN_PAIR_BUFFER);
    if (!has_choice || position < filling->next_trial || position < 2 * lap) {
        fill_one_way(to, from, bytes, has_choice && position < filling->streams_until);
    } else if (!filling->plain_cost) {
        filling->plain_cost = time_per_byte(to, from, bytes, false);
    } else {
        // Streaming must win clearly, since the reader then has to fetch the data from memory.
        const bool wins = 2 * time_per_byte(to, from, bytes, true) < filling->plain_cost;
        const uint64_t end = position + lap * (wins ? STREAMING_LAPS : LAPS_BETWEEN_TRIALS);
        *filling = (struct filling){.next_trial = end + lap, .streams_until = wins ? end : 0};
    }
}
#else
void ring_fill(struct ring_writer *writer, char *to, const char *from, int64_t bytes)
{
    memcpy(to, from, bytes);
}
#endif
