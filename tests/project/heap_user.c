// Allocates at random in every way, from two threads, and prints whether large blocks are shared.
#include "check.h"

#include <malloc.h>
#include <pthread.h>

enum { LIVE = 8, ROUNDS = 300, LARGE = 1 << 20 };

static void *churn(void *seed)
{
    uint64_t dice = (uintptr_t)seed;
    unsigned char *blocks[LIVE] = {0};
    int sizes[LIVE] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        const int index = random_below(&dice, LIVE), way = random_below(&dice, 5);
        const int size = 64 * (1 + random_below(&dice, 1 << random_below(&dice, 17)));
        void *block = way == 0 ? realloc(blocks[index], size) : NULL;
        const unsigned char *kept = way == 0 ? block : blocks[index];
        for (int i = 0; i < sizes[index] && i < size; i += 509)
            CHECK_EQUAL(kept[i], index + 1);
        if (way) {
            free(blocks[index]);
            block = way == 1 ? malloc(size) : way == 2 ? calloc(size, 1) : NULL;
            block = way == 3 ? aligned_alloc(64, size) : block;
            CHECK(way != 4 ||
                  (!posix_memalign(&block, 8192, size) && (uintptr_t)block % 8192 == 0));
        }
        CHECK(block && malloc_usable_size(block) >= (size_t)size);
        for (int i = 0; way == 2 && i < size; i += 509)
            CHECK_EQUAL(((unsigned char *)block)[i], 0);
        blocks[index] = memset(block, index + 1, sizes[index] = size);
    }
    for (int index = 0; index < LIVE; index++)
        free(blocks[index]);
    return NULL;
}

static bool is_shared(const void *address)
{
    char line[512];
    bool answer = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        char *rest;
        const uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        answer |= (uintptr_t)address - start < end - start && rest[4] == 's';
    }
    fclose(maps);
    return answer;
}

int main(void)
{
    char *early = allocate(LARGE);
    pthread_t other;
    MPI_Init(NULL, NULL);
    CHECK(pthread_create(&other, NULL, churn, (void *)2) == 0);
    churn((void *)1);
    pthread_join(other, NULL);
    const int peer = 1 - rank_in(MPI_COMM_WORLD);
    char *late = memset(allocate(LARGE), 1 + peer, LARGE);
    MPI_Sendrecv(late, LARGE, MPI_BYTE, peer, 0, early, LARGE, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(early[LARGE - 1], 2 - peer);
    MPI_Finalize();
    printf("%d %d\n", is_shared(early), is_shared(late));
    free(early);
    free(late);
}
