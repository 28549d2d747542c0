// The one-sided patterns of a sweep. In each epoch a rank makes several accesses to one neighbour.
// The variant names the kind of window and the synchronization, as in put-create-fence.
#include "sweep.h"
#include <string.h>

static enum { PUT, GET, ACCUMULATE } action;
static enum { CREATE, ALLOC_MEM, DYNAMIC, ALLOCATE, SHARED } kind;
static enum { FENCE, PSCW, LOCK, FLUSH } synchronization;
static MPI_Win window;
static MPI_Group origin_group, target_group;
static MPI_Aint target_base;
static int target;

// Returns the place in `names` of the first that the text holds.
static int find_name(const char *text, const char *const *names)
{
    int index = 0;
    while (names[index] && !strstr(text, names[index]))
        index++;
    EXPECT(names[index] != NULL);
    return index;
}

static MPI_Group group_of(int member)
{
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static uint64_t **exposed_buffer(struct point *p)
{
    return action == GET ? &p->out : &p->in;
}

static void create_window(uint64_t **memory, MPI_Aint bytes, int origin)
{
    target_base = 0;
    if (kind == ALLOC_MEM)
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, memory);
    if (kind == ALLOCATE)
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, memory, &window);
    else if (kind == SHARED)
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, WORLD, memory, &window);
    else if (kind == DYNAMIC)
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    else
        MPI_Win_create(*memory, bytes, 1, MPI_INFO_NULL, WORLD, &window);
    if (kind == DYNAMIC) {
        MPI_Aint base;
        MPI_Win_attach(window, *memory, bytes);
        MPI_Get_address(*memory, &base);
        MPI_Sendrecv(&base, 1, MPI_AINT, origin, 0, &target_base, 1, MPI_AINT, target, 0, WORLD,
                     MPI_STATUS_IGNORE);
    }
}

static bool begin(struct point *p)
{
    action = find_name(p->pattern->name, (const char *[]){"put", "get", "accumulate", NULL});
    kind = find_name(p->variant, (const char *[]){"-create-", "-alloc_mem-", "-dynamic-",
                                                  "-allocate-", "-shared-", NULL});
    synchronization =
        find_name(p->variant, (const char *[]){"-fence", "-pscw", "-lock", "-flush", NULL});
    const int origin = action == GET ? next_rank() : previous_rank();
    target = action == GET ? previous_rank() : next_rank();
    origin_group = group_of(origin);
    target_group = group_of(target);
    create_window(exposed_buffer(p), bytes_of(p, p->blocks_in), origin);
    if (synchronization == FLUSH)
        MPI_Win_lock_all(0, window);
    return true;
}

static void end(struct point *p)
{
    if (synchronization == FLUSH)
        MPI_Win_unlock_all(window);
    if (kind == DYNAMIC)
        MPI_Win_detach(window, *exposed_buffer(p));
    MPI_Win_free(&window);
    if (kind == ALLOC_MEM)
        MPI_Free_mem(*exposed_buffer(p));
    MPI_Group_free(&origin_group);
    MPI_Group_free(&target_group);
}

// With a passive target, barriers say when a rank may use its own window.
static void open_epoch(void)
{
    if (synchronization == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    } else if (synchronization == PSCW) {
        MPI_Win_post(origin_group, 0, window);
        MPI_Win_start(target_group, 0, window);
    } else if (synchronization == LOCK) {
        MPI_Barrier(WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    } else {
        MPI_Win_sync(window);
        MPI_Barrier(WORLD);
    }
}

static void close_epoch(void)
{
    if (synchronization == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    } else if (synchronization == PSCW) {
        MPI_Win_complete(window);
        MPI_Win_wait(window);
    } else if (synchronization == LOCK) {
        MPI_Win_unlock(target, window);
        MPI_Barrier(WORLD);
    } else {
        MPI_Win_flush(target, window);
        MPI_Barrier(WORLD);
        MPI_Win_sync(window);
    }
}

static void access_blocks(const struct point *p, int root)
{
    open_epoch();
    for (int i = 0; i < p->blocks_in; i++) {
        const size_t start = (size_t)i * (size_t)p->count;
        const MPI_Aint place = target_base + bytes_of(p, i);
        if (action == PUT)
            MPI_Put(p->out + start, p->count, WORD, target, place, p->count, WORD, window);
        else if (action == GET)
            MPI_Get(p->in + start, p->count, WORD, target, place, p->count, WORD, window);
        else
            MPI_Accumulate(p->out + start, p->count, WORD, target, place, p->count, WORD, MPI_SUM,
                           window);
    }
    close_epoch();
}

const struct pattern window_patterns[] = {
    {"put", AMONG_ALL, SEVERAL, SEVERAL, access_blocks, from_previous, begin, end},
    {"get", AMONG_ALL, SEVERAL, SEVERAL, access_blocks, from_previous, begin, end},
    {"accumulate", AMONG_ALL, SEVERAL, SEVERAL, access_blocks, from_previous, begin, end},
    {0},
};
