// Windows themselves: their memory, their properties, their number and their size.
// RUN: ranks=1,3
// RUN: ranks=2 threads LUCID_SINGLE_COPY=0
// RUN: ranks=2 threads LUCID_TRANSPORT=net
// RUN: ranks=2 TEST_ALLOC_MEM=1
#include "expect.h"
#include "resident.h"
#include "window.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static int rank, size;
static bool is_spread;

static bool hint_is(MPI_Win win, const char *key, const char *expected)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL] = "";
    int room = sizeof value, found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &room, value, &found);
    MPI_Info_free(&info);
    return strcmp(value, expected) == 0;
}

// Rank r has r ints, so rank 0 has none.
static void share_memory(void)
{
    int *own, *first, unit;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own,
                            &win);
    CHECK(hint_is(win, "alloc_shared_noncontig", "false"));
    for (int i = 0; i < rank; i++)
        own[i] = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQUAL(bytes, size > 1 ? sizeof(int) : 0);
    for (int other = 1; other < size; other++) {
        int *theirs;
        MPI_Aint wide_unit;
        MPI_Win_shared_query_c(win, other, &bytes, &wide_unit, &theirs);
        CHECK_EQUAL(bytes, other * sizeof(int));
        CHECK_EQUAL(wide_unit, sizeof(int));
        CHECK_EQUAL(theirs - first, other * (other - 1) / 2);
        CHECK_EQUAL(theirs[other - 1], other);
    }
    MPI_Win_free(&win);
}

static void share_nothing(void)
{
    MPI_Info info = info_with("alloc_shared_noncontig", "true");
    void *own, *first = &own;
    MPI_Win win;
    MPI_Win_allocate_shared(rank, 1, info, MPI_COMM_WORLD, &own, &win);
    CHECK(hint_is(win, "alloc_shared_noncontig", "true"));
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &first);
    CHECK(!first && !own == !rank);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static void align_memory(const char *alignment)
{
    MPI_Info info = info_with("mpi_minimum_memory_alignment", alignment);
    char *own, *next;
    MPI_Win win;
    MPI_Win_allocate_c(100, 1, info, MPI_COMM_WORLD, &own, &win);
    CHECK_EQUAL((uintptr_t)own % strtol(alignment, NULL, 10), 0);
    memset(own, rank, 100);
    MPI_Win_fence(0, win);
    MPI_Aint bytes;
    int unit;
    MPI_Win_shared_query(win, (rank + 1) % size, &bytes, &unit, &next);
    CHECK(is_spread ? bytes == 0
                    : bytes == 100 && next[0] == (rank + 1) % size && next[99] == next[0]);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &next);
    CHECK(is_spread && rank ? bytes == 0 : bytes == 100 && next[0] == 0);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

static int count_deletion(MPI_Win win, int keyval, void *value, void *deletions)
{
    CHECK(win != MPI_WIN_NULL && keyval != MPI_KEYVAL_INVALID && value);
    ++*(int *)deletions;
    return MPI_SUCCESS;
}

static void *attribute(MPI_Win win, int keyval)
{
    void *value = NULL;
    int found;
    MPI_Win_get_attr(win, keyval, &value, &found);
    CHECK(found);
    return value;
}

static void describe(int flavor)
{
    struct window window = window_open(flavor, 40);
    MPI_Win win = window.win;
    const bool dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
    CHECK(attribute(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : window.memory));
    CHECK_EQUAL(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), dynamic ? 0 : 40);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), 1);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), window.flavor);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    CHECK(MPI_Win_fromint(MPI_Win_toint(win)) == win);

    char name[MPI_MAX_OBJECT_NAME];
    int length, keyval, deletions = 0;
    MPI_Win_set_name(win, " halo  ");
    MPI_Win_get_name(win, name, &length);
    CHECK(length == 5 && strcmp(name, " halo") == 0);

    MPI_Info info = info_with("accumulate_ordering", " RAR,waw ");
    MPI_Info_set(info, "no_locks", "perhaps");
    MPI_Info_set(info, "unknown", "true");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    CHECK(hint_is(win, "accumulate_ordering", "rar,waw"));
    CHECK(hint_is(win, "no_locks", "false") && hint_is(win, "unknown", ""));

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, &deletions);
    MPI_Win_set_attr(win, keyval, name);
    MPI_Win_delete_attr(win, keyval);
    MPI_Win_set_attr(win, keyval, &length);
    CHECK(attribute(win, keyval) == &length);
    MPI_Win_free_keyval(&keyval);
    window_close(&window);
    CHECK_EQUAL(deletions, 2);
}

// One datatype reaches into many regions, and skips what lies between them.
static void attach_many(void)
{
    enum { REGIONS = 1000 };
    static int memory[REGIONS][2];
    int numbers[REGIONS];
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; i < REGIONS; i++) {
        MPI_Win_attach(win, memory[i * 7 % REGIONS], sizeof(int));
        numbers[i] = i;
    }
    MPI_Aint own, next;
    MPI_Get_address(memory, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, (rank + size - 1) % size, 0, &next, 1, MPI_AINT,
                 (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Datatype column;
    MPI_Type_vector(REGIONS, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Win_fence(0, win);
    MPI_Put(numbers, REGIONS, MPI_INT, (rank + 1) % size, next, 1, column, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < REGIONS; i++) {
        CHECK(memory[i][0] == i && memory[i][1] == 0);
        MPI_Win_detach(win, memory[i]);
    }
    MPI_Type_free(&column);
    MPI_Win_free(&win);
}

// The runs lie close together, on both sides of a page that nobody can read.
static void get_across_hole(void)
{
    enum { EACH = 20 };
    const int page = getpagesize(), ints = page / (int)sizeof(int);
    int *memory = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + ints, page, PROT_NONE) == 0);
    int places[2 * EACH], got[2 * EACH];
    for (int i = 0; i < 2 * EACH; i++) {
        places[i] = i / EACH * 2 * ints + i % EACH * 2;
        memory[places[i]] = i;
    }
    MPI_Datatype scattered;
    MPI_Type_create_indexed_block(2 * EACH, 1, places, MPI_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Win win;
    MPI_Win_create(memory, 3 * page, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Get(got, 2 * EACH, MPI_INT, (rank + 1) % size, 0, 1, scattered, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 2 * EACH; i++)
        CHECK_EQUAL(got[i], i);
    MPI_Win_free(&win);
    MPI_Type_free(&scattered);
    munmap(memory, 3 * page);
}

static int thread_count(void)
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

static void make_many(void)
{
    enum { ALIVE = 300, ROUNDS = MEMORY_IS_MEASURABLE ? 1000 : 20 };
    static struct window windows[ALIVE];
    const int threads = thread_count();
    for (int i = 0; i < ALIVE; i++)
        windows[i] = window_open(flavors[i % FLAVORS], 8);
    CHECK(thread_count() <= threads + 1);
    for (int i = 0; i < ALIVE; i++)
        window_close(&windows[i]);
    const long long slack = network_memory();
    long long before = 0;

    for (int round = 0; round < 2 * ROUNDS; round++) {
        if (round == ROUNDS)
            before = resident_bytes();
        struct window window = window_open(flavors[round % FLAVORS], round % 8 < 4 ? 5000 : 100000);
        window_close(&window);
    }
    CHECK(!MEMORY_IS_MEASURABLE || resident_bytes() - before < 256 * ROUNDS + slack);
}

// Such memory belongs to no mounted file system, so the size of /dev/shm cannot limit it.
static bool is_in_memfd(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    bool found = false;
    for (char line[512], *rest; fgets(line, sizeof line, maps);)
        if (strtoull(line, &rest, 16) <= (uintptr_t)address &&
            (uintptr_t)address < strtoull(rest + 1, NULL, 16))
            found |= strstr(line, "/memfd:") != NULL;
    fclose(maps);
    return found;
}

// The origin may give less than the target's side has room for.
static void give_less(int flavor)
{
    struct window window = window_open(flavor, 4 * sizeof(int));
    const int next = (rank + 1) % size, *own = window.memory;
    const MPI_Aint start = window.starts[next];
    int given[] = {1, 2, 3}, old[] = {9, 9, 9, 9, 9};
    MPI_Win_fence(0, window.win);
    MPI_Put(given, 3, MPI_INT, next, start, 4, MPI_INT, window.win);
    MPI_Win_fence(0, window.win);
    MPI_Get_accumulate(given, 1, MPI_INT, old, 5, MPI_INT, next, start, 4, MPI_INT, MPI_SUM,
                       window.win);
    MPI_Accumulate(given, 2, MPI_INT, next, start, 4, MPI_INT, MPI_SUM, window.win);
    MPI_Win_fence(0, window.win);
    CHECK(memcmp(old, (int[]){1, 2, 3, 0, 9}, sizeof old) == 0);
    CHECK(memcmp(own, (int[]){3, 4, 3, 0}, 4 * sizeof(int)) == 0);
    window_close(&window);
}

static void make_large(void)
{
    const MPI_Aint bytes = (256 << 20) / size;
    char *own, mark = 0;
    MPI_Win win;
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    CHECK(is_in_memfd(own));
    own[bytes - 1] = 'x';
    MPI_Win_fence(0, win);
    MPI_Get(&mark, 1, MPI_CHAR, size - 1, bytes - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(mark, 'x');
    MPI_Win_free(&win);
}

static void refuse_to_share(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){NULL},
                                        &(MPI_Win){0}),
                MPI_ERR_RMA_SHARED, "MPI_COMM_TYPE_SHARED");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void ask_too_much(void)
{
    char *own;
    MPI_Win win;
    struct sysinfo machine;
    sysinfo(&machine);
    const MPI_Aint all_memory = (MPI_Aint)machine.totalram * machine.mem_unit;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    // Too much only together, on one host; too much on one rank; and too much to add up.
    const MPI_Aint sizes[] = {all_memory / size + 1, rank == size - 1 ? 2 * all_memory : 0,
                              INTPTR_MAX};
    for (int i = is_spread; i < 3; i++) {
        int class;
        MPI_Error_class(MPI_Win_allocate(sizes[i], 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win),
                        &class);
        CHECK_EQUAL(class, MPI_ERR_NO_MEM);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    is_spread = world_is_spread();
    if (is_spread) {
        refuse_to_share();
    } else {
        share_memory();
        share_nothing();
        make_large();
    }
    ask_too_much();

    align_memory("1024");
    align_memory("2097152");
    for (int i = 0; i < FLAVORS; i++) {
        describe(flavors[i]);
        give_less(flavors[i]);
    }
    attach_many();
    get_across_hole();

    make_many();
    MPI_Finalize();
}
