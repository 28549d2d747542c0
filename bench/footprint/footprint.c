// Counts the shared cache lines that small operations use, which says how they would fare on more
// cores than we have. Shared memory is made inaccessible, and each access is stepped through.
// A line counts for a rank that touches it during an operation, if any rank then writes it.
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifndef __x86_64__
#error "Stepping needs the trap flag of x86-64"
#endif

#define WORLD MPI_COMM_WORLD

enum { PAGE = 4096, LINE = 64, TRAP_FLAG = 0x100, FAULT_WAS_WRITE = 2 };
enum { MOST_MAPPINGS = 1024, MOST_LINES = 1 << 13, MOST_RANKS = 512, WARM_UP = 20 };

static int rank, ranks;

static struct mapping {
    uintptr_t start, end, offset;
} mappings[MOST_MAPPINGS];
static int mapping_count;

struct touch {
    uint64_t line; // in the job's memory
    int rank, wrote;
};

static struct touch touches[MOST_LINES];
static int touch_count;
static void *open_pages[8];
static int open_count;

static void find_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    mapping_count = 0;
    for (char line[512], *rest; maps && mapping_count < MOST_MAPPINGS && fgets(line, 512, maps);) {
        struct mapping *mapping = &mappings[mapping_count];
        mapping->start = strtoul(line, &rest, 16);
        mapping->end = strtoul(rest + 1, &rest, 16);
        mapping->offset = strtoul(rest + strlen(" rw-s"), NULL, 16);
        mapping_count += strncmp(rest, " rw-s", strlen(" rw-s")) == 0;
    }
    if (maps)
        fclose(maps);
}

static void protect_all(int protection)
{
    for (const struct mapping *m = mappings; m < mappings + mapping_count; m++)
        mprotect((void *)m->start, m->end - m->start, protection);
}

static void note_touch(uintptr_t address, bool wrote)
{
    const struct mapping *m = mappings;
    while (m < mappings + mapping_count && (address < m->start || address >= m->end))
        m++;
    if (m == mappings + mapping_count || touch_count == MOST_LINES)
        abort();
    const uint64_t line = (m->offset + address - m->start) / LINE;
    int i = 0;
    while (i < touch_count && touches[i].line != line)
        i++;
    if (i == touch_count)
        touches[touch_count++] = (struct touch){line, rank, false};
    touches[i].wrote |= wrote;
}

// NOLINTBEGIN(bugprone-signal-handler): these faults are synchronous
static void on_fault(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    note_touch((uintptr_t)info->si_addr, registers[REG_ERR] & FAULT_WAS_WRITE);
    open_pages[open_count] = (void *)((uintptr_t)info->si_addr / PAGE * PAGE);
    mprotect(open_pages[open_count++], PAGE, PROT_READ | PROT_WRITE);
    registers[REG_EFL] |= TRAP_FLAG;
}

static void on_step(int signal, siginfo_t *info, void *context)
{
    while (open_count)
        mprotect(open_pages[--open_count], PAGE, PROT_NONE);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}
// NOLINTEND(bugprone-signal-handler)

// A barrier that does not use the library, so that its accesses are not counted.
static void meet(atomic_int *arrivals)
{
    static int meetings;
    atomic_fetch_add(arrivals, 1);
    for (meetings++; atomic_load(arrivals) < meetings * ranks;)
        sched_yield();
}

static const char *const names[] = {"sendrecv",  "barrier",  "allreduce", "bcast",
                                    "reduce",    "scan",     "gather",    "scatter",
                                    "allgather", "alltoall", "idle poll"};

enum { OPERATIONS = sizeof names / sizeof *names, IDLE_POLL = OPERATIONS - 1 };

static void operate(int operation)
{
    static long out[MOST_RANKS], in[MOST_RANKS];
    MPI_Datatype type = MPI_LONG;
    int flag;
    switch (operation) {
    case 0:
        MPI_Sendrecv(out, 1, type, (rank + 1) % ranks, 0, in, 1, type, (rank + ranks - 1) % ranks,
                     0, WORLD, MPI_STATUS_IGNORE);
        break;
    case 1:
        MPI_Barrier(WORLD);
        break;
    case 2:
        MPI_Allreduce(out, in, 1, type, MPI_SUM, WORLD);
        break;
    case 3:
        MPI_Bcast(out, 1, type, 0, WORLD);
        break;
    case 4:
        MPI_Reduce(out, in, 1, type, MPI_SUM, 0, WORLD);
        break;
    case 5:
        MPI_Scan(out, in, 1, type, MPI_SUM, WORLD);
        break;
    case 6:
        MPI_Gather(out, 1, type, in, 1, type, 0, WORLD);
        break;
    case 7:
        MPI_Scatter(out, 1, type, in, 1, type, 0, WORLD);
        break;
    case 8:
        MPI_Allgather(out, 1, type, in, 1, type, WORLD);
        break;
    case 9:
        MPI_Alltoall(out, 1, type, in, 1, type, WORLD);
        break;
    default:
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    }
}

static int by_line(const void *left, const void *right)
{
    const struct touch *a = left, *b = right;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line) : b->wrote - a->wrote;
}

// Prints the mean and the maximum over the ranks. For a poll all lines count, as none is written.
static void report(int operation, struct touch *all, int count)
{
    int lines[MOST_RANKS] = {0}, total = 0, most = 0;
    qsort(all, count, sizeof *all, by_line);
    for (int i = 0, first = 0; i < count; i++) {
        first = all[i].line == all[first].line ? first : i;
        if (!all[first].wrote && operation != IDLE_POLL)
            continue;
        total++;
        if (++lines[all[i].rank] > most)
            most = lines[all[i].rank];
    }
    printf("%s\t%.0f (%d)\n", names[operation], (double)total / ranks, most);
}

static void collect(int operation)
{
    int bytes = touch_count * (int)sizeof *touches, counts[MOST_RANKS],
        starts[MOST_RANKS + 1] = {0};
    MPI_Allgather(&bytes, 1, MPI_INT, counts, 1, MPI_INT, WORLD);
    for (int i = 0; i < ranks; i++)
        starts[i + 1] = starts[i] + counts[i];
    struct touch *all = malloc(starts[ranks] + 1);
    if (!all)
        abort();
    MPI_Gatherv(touches, bytes, MPI_BYTE, all, counts, starts, MPI_BYTE, 0, WORLD);
    if (rank == 0)
        report(operation, all, starts[ranks] / (int)sizeof *all);
    free(all);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks > MOST_RANKS)
        MPI_Abort(WORLD, 2);
    atomic_int *arrivals;
    MPI_Win window;
    MPI_Win_allocate_shared(rank ? 0 : LINE, 1, MPI_INFO_NULL, WORLD, &arrivals, &window);
    MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &arrivals);
    if (rank == 0)
        atomic_init(arrivals, 0);
    MPI_Barrier(WORLD);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    for (int operation = 0; operation < OPERATIONS; operation++) {
        for (int i = 0; i < WARM_UP; i++) {
            operate(operation);
            MPI_Barrier(WORLD);
        }
        find_mappings();
        touch_count = 0;
        meet(arrivals);
        protect_all(PROT_NONE);
        operate(operation);
        protect_all(PROT_READ | PROT_WRITE);
        meet(arrivals);
        collect(operation);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
