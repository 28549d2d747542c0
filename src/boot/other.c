// Starting under another launcher than ours. It only passes values between ranks, so they do the
// rest themselves: rank 0 names the job, and the first rank of each host makes its shared memory.
#include "boot/other.h"

#include "base/exit.h"
#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "boot/other_watch.h"
#include "common/clock.h"
#include "common/cpus.h"
#include "common/local_socket.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOB_KEY "lucid-job"
#define HOST_KEY "lucid-host"

struct job_facts {
    uint64_t id, key[2];
    uint64_t needs_watch; // rank 0 decides, since all must agree
};

const struct other_launcher *other_launcher;

static char sentence[320];
static bool needs_watch;
static atomic_flag has_left = ATOMIC_FLAG_INIT;

static const struct other_launcher *recognize(void)
{
    return getenv("PMI_FD") ? &pmi_launcher : getenv("PMIX_NAMESPACE") ? &pmix_launcher : NULL;
}

// The variable in which a launcher says that it has started several ranks, or NULL.
static const char *sign_of_many(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < length_of(sizes); i++) {
        const char *size = getenv(sizes[i]);
        if (size && strtol(size, NULL, 10) > 1)
            return sizes[i];
    }
    return NULL;
}

// Our own launcher sets some of their variables too.
bool other_launcher_is_there(void)
{
    return !getenv("LUCID_SIZE") && (recognize() || sign_of_many());
}

static int first_neighbour(void)
{
    int rank = 0;
    while (!boot_shares_host(rank))
        rank++;
    return rank;
}

// A launcher may have bound each rank to processors of its own, so the job has their union.
static bool serve_neighbours(int listener, struct cpu_mask *all)
{
    int *callers = allocate_or_die(boot.neighbours * sizeof *callers), count = 0;
    bool is_well = (boot.segment_fd = memfd_create("lucid", MFD_CLOEXEC)) >= 0;
    while (is_well && count < boot.neighbours - 1) {
        struct cpu_mask mask = {0};
        const int caller = callers[count++] = local_await_caller(listener);
        is_well = caller >= 0 && local_receive(caller, &mask, sizeof mask, NULL);
        CPU_OR_S(sizeof mask, all->sets, all->sets, mask.sets);
    }
    boot.cpus = cpus_within_quota(all);
    for (int i = 0; i < count; i++) {
        is_well = is_well && local_send(callers[i], &boot.cpus, sizeof boot.cpus, boot.segment_fd);
        close(callers[i]);
    }
    free(callers);
    return is_well;
}

static bool call_first_neighbour(int first, const struct cpu_mask *mask)
{
    uint64_t name;
    if (!other_launcher->get(first, HOST_KEY, &name, sizeof name))
        return false;
    const int socket = local_connect(name);
    const bool is_well = socket >= 0 && local_send(socket, mask, sizeof *mask, -1) &&
                         local_receive(socket, &boot.cpus, sizeof boot.cpus, &boot.segment_fd);
    close(socket);
    return is_well;
}

bool other_launcher_broadcast(const char *key, void *value, size_t bytes)
{
    return (boot.rank != 0 || other_launcher->put(key, value, bytes)) && other_launcher->fence() &&
           (boot.rank == 0 || other_launcher->get(0, key, value, bytes));
}

static bool agree_on_job(void)
{
    struct job_facts job = {local_random_name(),
                            {local_random_name(), local_random_name()},
                            boot.size > 1 && other_watch_is_needed()};
    if (!other_launcher_broadcast(JOB_KEY, &job, sizeof job))
        return false;
    needs_watch = job.needs_watch;
    boot.job_id = boot.universe = job.id;
    memcpy(boot.key, job.key, sizeof boot.key);
    return true;
}

static bool meet_other_ranks(void)
{
    struct cpu_mask mask = cpus_allowed();
    const int first = first_neighbour();
    if (first != boot.rank)
        return agree_on_job() && call_first_neighbour(first, &mask);
    const uint64_t name = local_random_name();
    const int listener = local_listen(name);
    const bool is_well = listener >= 0 && other_launcher->put(HOST_KEY, &name, sizeof name) &&
                         agree_on_job() && serve_neighbours(listener, &mask);
    close(listener);
    return is_well;
}

struct named_host {
    char name[HOST_NAME_MAX];
    int32_t number;
};

static int by_name(const void *first, const void *second)
{
    return strncmp(first, second, HOST_NAME_MAX);
}

// In the order of their first ranks. -1 if there is no memory.
static int32_t number_of(void **known, int32_t *count, const struct named_host *host)
{
    struct named_host **found = tfind(host, known, by_name);
    if (found)
        return (*found)->number;
    struct named_host *copy = allocate_or_die(sizeof *copy);
    *copy = *host;
    copy->number = (*count)++;
    if (tsearch(copy, known, by_name))
        return copy->number;
    free(copy);
    return -1;
}

bool number_hosts(int32_t *hosts, bool (*name_host)(int rank, char name[HOST_NAME_MAX]))
{
    void *known = NULL;
    bool is_well = true;
    for (int32_t rank = 0, count = 0; rank < boot.size && is_well; rank++) {
        struct named_host host = {0};
        is_well =
            name_host(rank, host.name) && (hosts[rank] = number_of(&known, &count, &host)) >= 0;
    }
    tdestroy(known, free);
    return is_well;
}

static bool find_hosts(void)
{
    int32_t *hosts = allocate_or_die(boot.size * sizeof *hosts);
    const bool found = other_launcher->find_hosts(hosts);
    boot_take_layout(hosts);
    boot.has_other_hosts = boot.nodes;
    return found;
}

const char *other_launcher_join(void)
{
    const struct other_launcher *launcher = recognize();
    if (!launcher) { // each rank would silently be a job of one
        snprintf(
            sentence, sizeof sentence,
            "a launcher has started several ranks, but offers them neither PMI nor PMIx; use srun "
            "--mpi=pmix or --mpi=pmi2, or unset %s to run each as a job of one",
            sign_of_many());
        return sentence;
    }
    const char *problem = launcher->start();
    if (problem)
        return problem;
    other_launcher = launcher;
    // Yama lets the descendants of the launcher's process here, the other ranks, into our memory.
    prctl(PR_SET_PTRACER, (unsigned long)getppid(), 0UL, 0UL, 0UL);
    if (boot.size > 1 && other_watch_is_needed())
        slurm_tasks_watch();
    errno = EPROTO;
    const bool has_met = find_hosts() && meet_other_ranks();
    slurm_tasks_stop_watching();
    if (has_met && (!needs_watch || other_watch_start()))
        return NULL;
    snprintf(sentence, sizeof sentence,
             "cannot meet the job's other ranks through the launcher (%s); those on one host must "
             "have the same user and network namespace",
             strerror(errno));
    return sentence;
}

void other_launcher_leave(void)
{
    if (!other_launcher || atomic_flag_test_and_set(&has_left))
        return;
    if (boot_is_spread())
        other_launcher->fence();
    other_watch_stop();
    other_launcher->finish();
}

static bool is_unread(int stream)
{
    struct stat kind;
    int bytes = 0;
    return !fstat(stream, &kind) && S_ISFIFO(kind.st_mode) && !ioctl(stream, FIONREAD, &bytes) &&
           bytes;
}

// Gives the launcher a moment to read our output, which an abort would make it drop.
static void abort_after_output(int status)
{
    const int64_t limit = clock_now() + SECOND / 2;
    while ((is_unread(STDOUT_FILENO) || is_unread(STDERR_FILENO)) && clock_now() < limit)
        usleep(1000);
    other_launcher->abort(status);
}

void other_launcher_end_job(const char *reason)
{
    dprintf(STDERR_FILENO, "lucid: %s; ending the job\n", reason);
    abort_after_output(EXIT_FAILURE);
}

void other_launcher_abort(int status)
{
    if (other_launcher && !atomic_flag_test_and_set(&has_left))
        abort_after_output(status);
}

// A launcher need not end the job when a rank exits in the midst of it, so we ask it to.
after_main static void leave_at_exit(void)
{
    if (!other_launcher || !boot_is_rank())
        return;
    if (!boot_is_active()) {
        other_launcher_leave();
        return;
    }
    warn_user("the program ended while MPI was in use; call MPI_Finalize first");
    fflush(NULL);
    other_launcher_abort(1);
}
