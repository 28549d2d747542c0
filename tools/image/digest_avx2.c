// The same digest as manifest.c's, twice as fast where the processor has AVX2.
#define XXH_INLINE_ALL
#include <xxhash.h> // first, as it uses words that we define

#include "manifest.h"

struct digest digest_with_avx2(const void *bytes, size_t size)
{
    const XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (struct digest){hash.low64, hash.high64};
}
