// The modelled memory: allocation, restoring it for each execution, and finding data races.
#include "internal.h"

#include <string.h>

enum { GRANULE = 8, MOST_ACCESSES = 1 << 14, NULL_PAGES = 64 << 10 };

// The latest access of one kind, by one thread, to certain bytes of a granule.
struct access {
    struct access *next;
    const void *code;
    uint16_t step;
    uint8_t thread, kind, byte_mask;
};

struct granule {
    uint32_t execution;
    struct access *accesses;
};

// The set-up allocates from the first region, and each thread from a region of its own. So a
// thread's addresses do not depend on the schedule.
static _Alignas(2 * CACHE_LINE) char memory[MEMORY_BYTES];
static size_t region_used[MODEL_MOST_THREADS + 1];
static char after_set_up[REGION_BYTES];

static struct granule granules[MEMORY_BYTES / GRANULE];
static struct access accesses[MOST_ACCESSES];
static int access_count;

void memory_clear(void)
{
    region_used[0] = 0;
}

void memory_save(void)
{
    memcpy(after_set_up, memory, region_used[0]);
}

void memory_restore(void)
{
    memcpy(memory, after_set_up, region_used[0]);
    memset(region_used + 1, 0, sizeof region_used - sizeof region_used[0]);
    access_count = 0;
}

void *model_allocate(size_t bytes)
{
    const int region = running + 1;
    char *block = memory + region * REGION_BYTES + region_used[region];
    region_used[region] += round_up(bytes, 2 * CACHE_LINE);
    if (region_used[region] > REGION_BYTES)
        fail(FAULT_UNSUPPORTED, "more than %d bytes allocated", REGION_BYTES);
    return memset(block, 0, bytes);
}

ptrdiff_t memory_offset(const void *address)
{
    if ((uintptr_t)address < NULL_PAGES)
        fail(FAULT_BAD_ADDRESS, "a null pointer is used at %s", source_line(caller));
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)memory;
    return offset < MEMORY_BYTES ? (ptrdiff_t)offset : -1;
}

static const char *verb(int kind)
{
    return kind & ACCESS_FREE ? "frees" : kind & ACCESS_WRITE ? "writes" : "reads";
}

static void check_pair(const struct access *earlier, int kind)
{
    const bool conflict =
        ((earlier->kind | kind) & ACCESS_WRITE) && !(earlier->kind & kind & ACCESS_ATOMIC);
    if (conflict && earlier->step > clocks[running].steps[earlier->thread])
        fail(FAULT_DATA_RACE, "data race: thread %d %s at %s, and thread %d %s at %s",
             earlier->thread, verb(earlier->kind), source_line(earlier->code), running, verb(kind),
             source_line(caller));
    if (earlier->kind & ACCESS_FREE)
        fail(FAULT_BAD_ADDRESS, "freed memory is used at %s", source_line(caller));
    if ((earlier->kind & ACCESS_ATOMIC) && kind == ACCESS_WRITE)
        fail(FAULT_UNSUPPORTED, "a plain write to an atomic word at %s", source_line(caller));
}

static void access_granule(struct granule *granule, uint8_t byte_mask, int kind)
{
    if (granule->execution != execution)
        *granule = (struct granule){execution};
    struct access *own = NULL;
    for (struct access *earlier = granule->accesses; earlier; earlier = earlier->next) {
        if (earlier->thread == running && earlier->kind == kind && earlier->byte_mask == byte_mask)
            own = earlier;
        else if (earlier->byte_mask & byte_mask)
            check_pair(earlier, kind);
    }
    if (!own) {
        if (access_count == MOST_ACCESSES)
            fail(FAULT_UNSUPPORTED, "more than %d different accesses", MOST_ACCESSES);
        own = &accesses[access_count++];
        *own = (struct access){
            .next = granule->accesses, .thread = running, .kind = kind, .byte_mask = byte_mask};
        granule->accesses = own;
    }
    own->code = caller;
    own->step = clocks[running].steps[running];
}

void memory_access(const void *address, size_t bytes, int kind)
{
    ptrdiff_t offset = running < 0 ? -1 : memory_offset(address);
    while (offset >= 0 && bytes) {
        const size_t first = (size_t)offset % GRANULE, count = min64(bytes, GRANULE - first);
        access_granule(&granules[(size_t)offset / GRANULE], ((1U << count) - 1) << first, kind);
        offset += count;
        bytes -= count;
    }
}
