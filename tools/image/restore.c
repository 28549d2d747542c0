// Turns blank processes into the saved ones.
#include "restore.h"

#include "common.h"
#include "common/clock.h"
#include "company.h"
#include "files.h"
#include "machine.h"
#include "rebuild.h"
#include "report.h"
#include "rewind.h"
#include "verify.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

uint64_t patient_put(const struct patient *patient, const void *bytes, size_t size)
{
    tracee_write(&patient->tracee, bytes, size, patient->workspace);
    return patient->workspace;
}

uint64_t patient_put_text(const struct patient *patient, const char *text)
{
    return patient_put(patient, text, strlen(text) + 1);
}

long patient_open(struct patient *patient, const char *path, int flags)
{
    return tracee_try(&patient->tracee, 0, open, patient_put_text(patient, path), flags);
}

static void set_soft_limit(pid_t pid, enum __rlimit_resource resource, uint64_t wanted)
{
    struct rlimit limit;
    if (prlimit(pid, resource, NULL, &limit))
        return;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    prlimit(pid, resource, &limit, NULL);
}

// An execve sheds all that the blank process has registered with the kernel. If the saved program
// is still there it is the one to load, so that /proc/self/exe is right. None of it runs.
static void start_afresh(const struct manifest *manifest, struct patient *patient)
{
    struct tracee *tracee = &patient->tracee;
    const char *program = manifest_text(manifest, patient->saved->program);
    set_soft_limit(tracee->pid, RLIMIT_STACK, patient->saved->stack_limit);
    patient->workspace = tracee->threads.items[0].registers.rsp - RED_ZONE - PATH_MAX;
    if (!has_stamp(AT_FDCWD, program, patient->saved->program_stamp) ||
        tracee_try(tracee, 0, execve, patient_put_text(patient, program)))
        tracee_must(tracee, 0, execve, patient_put_text(patient, "/proc/self/exe"));
    tracee_reopen(tracee);
}

// Each call in a patient's name changes hands four times, and that is three times as quick on one
// processor as across two. Both are free again at the end of the block.
struct bedside {
    pid_t patient; // 0 if nobody has moved
    cpu_set_t ours, theirs;
};

static struct bedside go_to_bedside(pid_t pid)
{
    struct bedside before = {0};
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if (sched_getaffinity(0, sizeof here, &before.ours) == 0 &&
        sched_getaffinity(pid, sizeof here, &before.theirs) == 0 &&
        sched_setaffinity(pid, sizeof here, &here) == 0) {
        sched_setaffinity(0, sizeof here, &here);
        before.patient = pid;
    }
    return before;
}

static void leave_bedside(const struct bedside *before)
{
    if (!before->patient)
        return;
    sched_setaffinity(0, sizeof before->ours, &before->ours);
    sched_setaffinity(before->patient, sizeof before->theirs, &before->theirs);
}

#define AT_BEDSIDE(pid)                                                            \
    __attribute__((cleanup(leave_bedside), unused)) const struct bedside bedside = \
        go_to_bedside(pid)

static void admit(const struct rebuild *rebuild, uint32_t index, pid_t pid)
{
    struct patient *patient = &rebuild->patients[index];
    patient->index = index;
    patient->saved = &rebuild->manifest->processes.items[index];
    const char *name = rank_name(patient->saved->job, patient->saved->rank);
    if (!tracee_open(&patient->tracee, pid, name) || !tracee_hold(&patient->tracee))
        give_up("%s ended meanwhile", name);
    tracee_reopen(&patient->tracee); // it may have been half way through its own execve
    AT_BEDSIDE(pid);                 // only now, as it binds itself before that execve
    table_for_process (thread, rebuild->manifest->threads, index)
        table_add(patient->owners, 1)->id = thread->libc_id;
    start_afresh(rebuild->manifest, patient);
    rebuild_clear(rebuild, patient);
    rebuild_map_private(rebuild, patient);
}

static void enter_directory(const struct manifest *manifest, struct patient *patient)
{
    const char *path = manifest_text(manifest, patient->saved->directory);
    const long error = tracee_try(&patient->tracee, 0, chdir, patient_put_text(patient, path));
    if (error)
        give_up("%s cannot return to its working directory '%s': %s", patient->tracee.name, path,
                strerror((int)-error));
    tracee_must(&patient->tracee, 0, umask, patient->saved->umask);
}

// This gives back the program break, which malloc relies on, and the command line that ps shows.
static void set_layout(const struct manifest *manifest, struct patient *patient)
{
    const struct saved_process *saved = patient->saved;
    struct prctl_mm_map map = {
        .auxv = (void *)(patient->workspace + PAGE), .auxv_size = saved->auxv_size, .exe_fd = -1};
    memcpy(&map, &saved->layout, sizeof saved->layout);
    tracee_write(&patient->tracee, manifest_text(manifest, saved->auxv), saved->auxv_size,
                 (uintptr_t)map.auxv);
    tracee_must(&patient->tracee, 0, prctl, PR_SET_MM, PR_SET_MM_MAP,
                patient_put(patient, &map, sizeof map), sizeof map);
}

static void set_signals(struct patient *patient)
{
    const struct saved_process *saved = patient->saved;
    char *status = read_text(proc_path(patient->tracee.pid, "status"));
    const uint64_t ignored = number_after(status, "SigIgn:", 16);
    free(status);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        if (saved->actions[i].handler || saved->actions[i].flags || ignored >> i & 1)
            tracee_must(&patient->tracee, 0, rt_sigaction, i + 1,
                        patient_put(patient, &saved->actions[i], sizeof saved->actions[i]), 0,
                        sizeof(uint64_t));
    for (size_t i = 0; i < length_of(saved->timers); i++)
        tracee_must(&patient->tracee, 0, setitimer, i,
                    patient_put(patient, &saved->timers[i], sizeof saved->timers[i]));
}

void checkpoint_restore(const struct restore_order *order)
{
    static struct rebuild rebuild;
    const struct manifest *manifest = order->manifest;
    rewind_prepare(order);
    rebuild = (struct rebuild){order->part,
                               order->directory,
                               manifest,
                               allocate(manifest->processes.count, sizeof *rebuild.patients),
                               allocate(manifest->files.count + 1, sizeof *rebuild.contents),
                               allocate(manifest->regions.count, sizeof *rebuild.shows_file)};
    machine_check(manifest);
    directory_lock(order->directory, false);
    for (uint32_t i = 0; i < manifest->processes.count; i++)
        if (manifest->processes.items[i].pid)
            admit(&rebuild, i, order->pids[i]);
    const char *damage = rebuild_fill(&rebuild);
    if (damage)
        checkpoint_refuse(order->directory, manifest->number, damage);
    rewind_files(&rebuild);
    for_each_patient (patient, rebuild)
        rebuild_add_threads(patient); // any process may have a file of another's thread open
    for_each_patient (patient, rebuild) {
        AT_BEDSIDE(patient->tracee.pid);
        enter_directory(manifest, patient);
        rebuild_map_shared(&rebuild, patient);
        set_layout(manifest, patient);
        set_soft_limit(patient->tracee.pid, RLIMIT_NOFILE, RLIM_INFINITY);
        rebuild_descriptors(&rebuild, patient);
    }
    struct restart_news news = {.launcher = order->launcher,
                                .nanoseconds_skipped = clock_now() - manifest->job.nanoseconds,
                                .cycles_skipped = machine_cycles() - manifest->job.cycles};
    for_each_patient (patient, rebuild) {
        news.job = patient->saved->job;
        set_signals(patient);
        rebuild_threads(&rebuild, patient, &news);
        set_soft_limit(patient->tracee.pid, RLIMIT_NOFILE, patient->saved->descriptor_limit);
    }
    rewind_resume(&rebuild);
    company_wait();
    for_each_patient (patient, rebuild)
        tracee_release(&patient->tracee);
}
