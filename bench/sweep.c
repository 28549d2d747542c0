// Times one pattern of sweep.h at one size, and then checks its data.
#include "sweep.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WORDS = 8, PAGE_WORDS = 512, SEVERAL_BYTES = 4 << 20, COLD_WORDS = (68 << 20) / 8 };

// All points share these, since fresh pages would cost more than most points take.
static struct {
    uint64_t *out, *in;
    size_t words, next;
} pool;

// The buffers come from malloc, as most programs' do, and so are not aligned to a cache line.
static void reserve(size_t words, size_t offset)
{
    if (words <= pool.words)
        return;
    free(pool.out);
    free(pool.in);
    const size_t bytes = (words + offset) * sizeof(uint64_t);
    pool.out = malloc(bytes);
    pool.in = malloc(bytes);
    EXPECT(pool.out && pool.in);
    memset(pool.out, 1, bytes);
    memset(pool.in, 1, bytes);
    pool.words = words;
}

// Cold buffers go through a pool that is larger than the caches, each on pages of its own, in an
// order that no prefetcher can guess.
static void take_cold_buffers(struct point *point, size_t words, size_t offset)
{
    const size_t stride = (words / PAGE_WORDS + 1) * PAGE_WORDS + LINE_WORDS;
    const size_t places = (pool.words - words) / stride + 1;
    pool.next = pool.next * 69069 + 1; // its low bits go through all their values
    const size_t start = (pool.next & (SIZE_MAX >> __builtin_clzl(places) >> 1)) * stride;
    point->out = pool.out + start;
    point->in = pool.in + start + offset;
}

static size_t words_in(const struct point *point, int blocks)
{
    return (size_t)blocks * (size_t)point->count;
}

// One word of each cache line moves the line as a whole pass would, with less arithmetic.
static void take_step(const struct point *point, int root)
{
    static volatile uint64_t total;
    const enum flow flow = point->pattern->flow;
    const bool writes = rank == root || (flow != FROM_ROOT && flow != ROOT_TO_OTHERS);
    const bool reads = flow == TO_ROOT           ? rank == root
                       : flow == ROOT_TO_OTHERS  ? rank != root
                       : flow == TO_HIGHER_RANKS ? rank > 0
                                                 : true;
    uint64_t *const out = point->out, *const in = point->in, sum = total;
    for (size_t i = 0, end = writes ? words_in(point, point->blocks_out) : 0; i < end;
         i += LINE_WORDS)
        out[i] = sum + i;
    point->pattern->step(point, root);
    for (size_t i = 0, end = reads ? words_in(point, point->blocks_in) : 0; i < end;
         i += LINE_WORDS)
        sum += in[i];
    total = sum;
}

// The last rank checks one further step, in which it is the root unless the root gets nothing.
static bool has_right_data(const struct point *point)
{
    const struct pattern *pattern = point->pattern;
    const size_t words = words_in(point, point->blocks_in);
    fill(point->out, words_in(point, point->blocks_out), point->seed + (uint64_t)rank * SEED_STEP);
    memset(point->in, 0, words * sizeof(uint64_t));
    pattern->step(point, pattern->flow == ROOT_TO_OTHERS ? ranks - 2 : ranks - 1);
    int is_right = true;
    for (size_t i = 0; rank == ranks - 1 && i < words; i++)
        is_right &= point->in[i] == pattern->expected(point, i);
    MPI_Bcast(&is_right, 1, MPI_INT, ranks - 1, WORLD);
    return is_right;
}

static int blocks_of(int blocks, size_t bytes)
{
    if (blocks != SEVERAL)
        return blocks == EACH_RANK ? ranks : blocks;
    if (bytes >= SEVERAL_BYTES)
        return 1;
    return bytes * MOST_MESSAGES <= SEVERAL_BYTES ? MOST_MESSAGES : (int)(SEVERAL_BYTES / bytes);
}

// A name is a pattern's own, and then any variant after a dash.
static struct point make_point(const char *name, size_t bytes)
{
    const struct pattern *lists[] = {message_patterns, collective_patterns, window_patterns};
    const size_t length = strcspn(name, "-");
    for (size_t i = 0; i < sizeof lists / sizeof(void *); i++)
        for (const struct pattern *pattern = lists[i]; pattern->name; pattern++)
            if (strlen(pattern->name) == length && strncmp(pattern->name, name, length) == 0)
                return (struct point){pattern,
                                      name + length,
                                      (int)(bytes / sizeof(uint64_t)),
                                      blocks_of(pattern->blocks_out, bytes),
                                      blocks_of(pattern->blocks_in, bytes),
                                      .seed = bytes};
    fail(__FILE__, __LINE__, "the name of a pattern");
}

void sweep(struct timer *timer, const char *name, size_t bytes, struct sweep_options options)
{
    EXPECT(ranks >= 2 && ranks <= MOST_RANKS);
    struct point point = make_point(name, bytes);
    const struct pattern *pattern = point.pattern;
    const size_t offset = options.offset / sizeof(uint64_t);
    const size_t words =
        words_in(&point, point.blocks_out > point.blocks_in ? point.blocks_out : point.blocks_in);
    reserve(words < COLD_WORDS && options.cold ? COLD_WORDS : words + PAGE_WORDS * 64, offset);
    point.out = pool.out;
    point.in = pool.in + offset;
    if (pattern->begin && !pattern->begin(&point))
        return;
    while (timer_next(timer)) {
        timer_start(timer);
        for (long i = timer->steps - 1; i >= 0; i--) {
            if (options.cold)
                take_cold_buffers(&point, words, offset);
            take_step(&point, ranks - 1 - (int)(i % ranks));
        }
        timer_stop(timer, 1);
    }
    if (!has_right_data(&point)) {
        if (rank == 0)
            printf("wrong %s:%zu\n", name, bytes);
        timer->samples = 0;
    }
    if (pattern->end)
        pattern->end(&point);
}
