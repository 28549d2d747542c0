// Merges the runs of many ranks with a bitmap, so that no sorting is needed.
#include "io/coverage.h"

#include <assert.h>
#include <string.h>

enum { WORD = 64 };

void coverage_reset(struct coverage *coverage, struct image image)
{
    coverage->start = image.start;
    coverage->length = image.end - image.start;
    const int64_t bytes = (coverage->length / WORD + 1) * sizeof(uint64_t);
    memset(io_buffer_reserve(&coverage->bits, bytes), 0, bytes);
}

static void set_bits(uint64_t *words, uint64_t first, uint64_t last)
{
    const uint64_t head = UINT64_MAX << first % WORD, tail = UINT64_MAX >> (WORD - 1 - last % WORD);
    if (first / WORD == last / WORD) {
        words[first / WORD] |= head & tail;
        return;
    }
    words[first / WORD] |= head;
    for (uint64_t i = first / WORD + 1; i < last / WORD; i++)
        words[i] = UINT64_MAX;
    words[last / WORD] |= tail;
}

void coverage_add(struct coverage *coverage, const struct run_list *list)
{
    uint64_t *words = (uint64_t *)coverage->bits.bytes;
    for (int64_t entry = 0; entry < list->length; entry++) {
        const struct runs runs = run_list_entries(list)[entry];
        assert(runs.offset >= coverage->start &&
               runs_end(&runs) <= coverage->start + coverage->length);
        for (int64_t i = 0; i < runs.count; i++) {
            const int64_t first = runs.offset - coverage->start + i * runs.stride;
            set_bits(words, first, first + runs.length - 1);
        }
    }
}

// The index of the first bit with `value` at or after `from`, or the length if there is none.
static int64_t find_bit(const struct coverage *coverage, int64_t from, bool value)
{
    const uint64_t *words = (const uint64_t *)coverage->bits.bytes, flip = value ? 0 : UINT64_MAX;
    int64_t index = from / WORD;
    uint64_t word = (words[index] ^ flip) & UINT64_MAX << from % WORD;
    while (!word && index < coverage->length / WORD)
        word = words[++index] ^ flip;
    return word ? index * WORD + __builtin_ctzll(word) : coverage->length;
}

void coverage_pack(const struct coverage *coverage, struct image image, struct run_list *list)
{
    run_list_clear(list);
    for (int64_t start, end = 0; (start = find_bit(coverage, end, true)) < coverage->length;) {
        end = find_bit(coverage, start, false);
        if (start != list->bytes)
            memmove(image.bytes + list->bytes, image.bytes + start, end - start);
        run_list_add(list, (struct runs){image.start + start, end - start, 1, 0});
    }
}
