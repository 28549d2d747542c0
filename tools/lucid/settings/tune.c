// lucid tune: measures the best thresholds for this machine.
//
// The command starts itself as an MPI job. For each threshold and size, the job times the method
// used below the threshold and the method used above it, and finds the best size to switch at.
#include "common.h"
#include "common/scoped.h"
#include "common/settings/values.h"
#include "lucid/commands.h"

#include <err.h>
#include <getopt.h>
#include <libgen.h>
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define BATCH_SECONDS 0.0005
// The gain over the default that justifies a change, as the product of the ratios at all sizes.
#define WORTH_A_CHANGE 1.15

enum { KIB = 1 << 10, MIB = 1 << 20, MOST_SIZES = 12, BATCHES = 7, MOST_RANKS = 4096 };

static int rank, ranks;
static char *out, *in;

// Rewrites the send buffer first, since real programs send what they have just written.
static char *fresh(int bytes)
{
    return memset(out, 0, bytes);
}

// All pairs of ranks at once send a message there and back, and then two in one direction.
static void exchange_messages(int bytes, int root)
{
    const int peer = (rank ^ 1) < ranks ? rank ^ 1 : MPI_PROC_NULL;
    for (int hop = 0; hop < 4; hop++) {
        if (rank % 2 == (hop == 1 || (hop > 1 && root % 2)))
            MPI_Send(fresh(bytes), bytes, MPI_BYTE, peer, 0, WORLD);
        else
            MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void bcast(int bytes, int root)
{
    MPI_Bcast(rank == root ? fresh(bytes) : in, bytes, MPI_BYTE, root, WORLD);
}

static void reduce(int bytes, int root)
{
    MPI_Reduce(fresh(bytes), in, bytes / 8, MPI_DOUBLE, MPI_SUM, root, WORLD);
}

static void allreduce(int bytes, int root)
{
    MPI_Allreduce(fresh(bytes), in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void scan(int bytes, int root)
{
    MPI_Scan(fresh(bytes), in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void allgather(int bytes, int root)
{
    MPI_Allgather(fresh(bytes), bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
}

struct threshold {
    const char *name;
    void (*work)(int bytes, int root);
    int least, most;        // sizes to try
    const char *control;    // the setting that forces either method
    int64_t methods[2];     // its values for the method below and the method above
    int fewest, most_ranks; // the job sizes where it applies
    bool names_first_above; // its value is the first size above, not the last below
};

// A message limit is its own `control`. Set to `below`, it exceeds all the sizes that are tried.
#define MESSAGE_LIMIT(name, most, below, is_first_above) \
    {                                                    \
#name, exchange_messages, 32 * KIB, most, #name, \
            {below, 0 }, 2, MOST_RANKS, is_first_above   \
    }
// A threshold of a collective is controlled by forcing the algorithm.
#define COLLECTIVE_LIMIT(call, suffix, least, most, below, above, fewest, most_ranks) \
    {                                                                                 \
#call "_" #suffix "_above", call, least, most, #call "_algorithm",            \
            {below, above }, fewest, most_ranks, false                                \
    }

// A lower eager_limit could hang a program that relies on the default, so none is tried.
static const struct threshold thresholds[] = {
    MESSAGE_LIMIT(eager_limit, 64 * KIB, MIB, false),
    MESSAGE_LIMIT(tray_limit, 128 * KIB, MIB, false),
    MESSAGE_LIMIT(single_copy_limit, MIB, INT64_MAX, true),
    COLLECTIVE_LIMIT(bcast, slots, 2 * KIB, MIB, BCAST_BINOMIAL, BCAST_SLOTS, 3, MOST_RANKS),
    COLLECTIVE_LIMIT(reduce, slices, 2 * KIB, MIB, REDUCE_BINOMIAL, REDUCE_SLICES, 2, MOST_RANKS),
    COLLECTIVE_LIMIT(allreduce, slices, 256, 64 * KIB, ALLREDUCE_CELLS, ALLREDUCE_SLICES, 2, 8),
    COLLECTIVE_LIMIT(allreduce, slices, 256, 64 * KIB, ALLREDUCE_COMBINING, ALLREDUCE_SLICES, 9,
                     MOST_RANKS),
    COLLECTIVE_LIMIT(scan, slices, 2 * KIB, MIB, SCAN_MESSAGES, SCAN_SLICES, 2, MOST_RANKS),
    COLLECTIVE_LIMIT(allgather, slots, 128, 64 * KIB, ALLGATHER_CELLS, ALLGATHER_SLOTS, 3, 8),
};

// Writes a setting through MPI_T, unless the value is negative. Returns the old value.
static int64_t exchange_setting(const char *name, int64_t value)
{
    scoped char *full_name = format("lucid_%s", name);
    int index, count, narrow;
    MPI_Datatype type;
    MPI_T_cvar_handle handle;
    if (MPI_T_cvar_get_index(full_name, &index) ||
        MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL) ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count))
        errx(EXIT_FAILURE, "the library has no %s; is it of another version?", full_name);
    int64_t old = 0;
    MPI_T_cvar_read(handle, type == MPI_INT ? (void *)&narrow : &old);
    if (value >= 0)
        MPI_T_cvar_write(handle, type == MPI_INT ? (void *)&(int){(int)value} : &value);
    MPI_T_cvar_handle_free(&handle);
    return type == MPI_INT ? narrow : old;
}

// Seconds for one step, on the slowest rank.
static double time_batch(const struct threshold *threshold, int method, int bytes, int steps)
{
    const int64_t old = exchange_setting(threshold->control, threshold->methods[method]);
    threshold->work(bytes, 0);
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    for (int step = 0; step < steps; step++)
        threshold->work(bytes, step % ranks);
    seconds += MPI_Wtime();
    exchange_setting(threshold->control, old);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds / steps;
}

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

// Returns the time of the method below over that of the method above. Their batches alternate.
static double measure_ratio(const struct threshold *threshold, int bytes)
{
    const int steps = 2 + (int)(BATCH_SECONDS / time_batch(threshold, 0, bytes, 4));
    double ratios[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        const double below = time_batch(threshold, 0, bytes, steps);
        ratios[i] = below / time_batch(threshold, 1, bytes, steps);
    }
    qsort(ratios, BATCHES, sizeof *ratios, compare);
    return ratios[BATCHES / 2];
}

static void tune(const struct threshold *threshold, FILE *text)
{
    const int64_t initial = exchange_setting(threshold->name, -1);
    const int scale = threshold->names_first_above ? 2 : 1;
    // The cost of a candidate value is the product of the ratios at the sizes below it.
    double cost = 1, best_cost = 1, initial_cost = initial ? 1 : INFINITY;
    int64_t best = (int64_t)threshold->least / 2 * scale;
    fputs("\n# Time below the threshold over time above it, by size:\n#", text);
    for (int bytes = threshold->least; bytes <= threshold->most; bytes *= 2) {
        const double ratio = measure_ratio(threshold, bytes);
        fprintf(text, " %g%s %.2f%s", bytes / (bytes < KIB ? 1.0 : KIB), bytes < KIB ? "" : "k",
                ratio, bytes < threshold->most ? "," : "\n");
        cost *= ratio;
        if ((int64_t)bytes * scale <= initial)
            initial_cost = cost;
        if (cost < best_cost) {
            best_cost = cost;
            best = (int64_t)bytes * scale;
        }
    }
    const bool changes = initial_cost > WORTH_A_CHANGE * best_cost;
    fprintf(text, "%s%s = %lld\n", changes ? "" : "# The default is as good: ", threshold->name,
            (long long)(changes ? best : initial));
}

static void save(const char *text, const char *path)
{
    FILE *file = fopen(path, "w");
    fputs(text, stdout);
    if (!file || fputs(text, file) < 0 || fclose(file))
        err(EXIT_FAILURE, "cannot write %s", path);
    scoped char *whole_path = realpath(path, NULL);
    printf("\nTo use these, set LUCID_SETTINGS_FILE to %s\n", whole_path ? whole_path : path);
}

static int run_as_rank(const char *path)
{
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    out = allocate(MIB, 1);
    in = allocate(MIB, 1);
    scoped char *text = NULL;
    size_t length;
    FILE *stream = checked(open_memstream(&text, &length));
    fprintf(stream, "# Settings from `lucid tune -n %d`, version " LUCID_VERSION ".\n", ranks);
    for (size_t i = 0; i < length_of(thresholds); i++)
        if (ranks >= thresholds[i].fewest && ranks <= thresholds[i].most_ranks)
            tune(&thresholds[i], stream);
    fclose(stream);
    MPI_Finalize();
    MPI_T_finalize();
    if (rank == 0)
        save(text, path);
    free(out);
    free(in);
    return EXIT_SUCCESS;
}

static int ranks_in(const char *text)
{
    char *end;
    const long count = strtol(text, &end, 10);
    if (end[strspn(end, BLANKS)] || count < 2 || count > MOST_RANKS)
        errx(EXIT_USAGE, "-n is '%s'; it must be a number of ranks from 2 to %d", text, MOST_RANKS);
    return (int)count;
}

static int processors(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) ? 2 : (int)max64(CPU_COUNT(&cpus), 2);
}

static void check_writable(const char *path)
{
    scoped char *copy = checked(strdup(path));
    if (access(access(path, F_OK) ? dirname(copy) : path, W_OK))
        err(EXIT_FAILURE, "cannot write %s", path);
}

int tune_command(int argc, char **argv)
{
    offer_help(argc, argv,
               "Usage: lucid tune [-n RANKS] [FILE]\n"
               "Measure where this machine's thresholds lie, and write them to FILE\n"
               "(lucid-settings.txt). Run it while the machine is otherwise idle.\n\n"
               "  -n RANKS  as many as your jobs have on one host (default: all processors)\n");
    if (argc == 3 && strcmp(argv[1], "--as-rank") == 0)
        return run_as_rank(argv[2]);
    int count = processors(), option;
    while ((option = getopt(argc, argv, "n:")) == 'n')
        count = ranks_in(optarg);
    if (option != -1 || argc - optind > 1)
        errx(EXIT_USAGE, "usage: lucid tune [-n RANKS] [FILE]");
    const char *path = optind < argc ? argv[optind] : "lucid-settings.txt";
    check_writable(path);
    unsetenv("LUCID_SETTINGS_FILE");
    char *prefix = install_prefix(), *mpiexec = format("%s/bin/mpiexec", prefix);
    execl(mpiexec, mpiexec, "-n", format("%d", count), format("%s/bin/lucid", prefix), "tune",
          "--as-rank", path, NULL);
    err(EXIT_FAILURE, "cannot run %s", mpiexec);
}
