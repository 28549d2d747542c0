// Saves a running job: holds it, describes it, takes copies, lets it go, and then writes.
#include "save.h"

#include "base/clock.h"
#include "capture.h"
#include "common.h"
#include "machine.h"
#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct save_order *order;
static struct capture capture;

void capture_obstacle(struct capture *into, const char *holder, const char *pattern, ...)
{
    if (*into->obstacle)
        return;
    char what[sizeof into->obstacle - 128];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(what, sizeof what, pattern, arguments);
    va_end(arguments);
    snprintf(into->obstacle, sizeof into->obstacle, "%s %s; that cannot be saved", holder, what);
}

static const char *survey(const struct cut *cut)
{
    table_for_each (origin, capture.origins)
        close(origin->fd);
    free(capture.origins.items);
    manifest_free(&capture.manifest);
    capture = (struct capture){.cut = cut};
    cut_for_each (subject, process, cut) {
        capture_check_process(&capture, process);
        capture_descriptors(&capture, process);
    }
    capture_check_pipes(&capture);
    cut_for_each (subject, process, cut)
        if (!*capture.obstacle)
            capture_regions(&capture, process);
    return *capture.obstacle ? capture.obstacle : NULL;
}

static void describe_processes(const struct cut *cut)
{
    struct manifest *manifest = &capture.manifest;
    manifest->job.time = time(NULL);
    manifest->job.nanoseconds = clock_now();
    manifest->job.cycles = machine_cycles();
    for (uint32_t i = 0; i < cut->roster->count; i++) {
        const struct member *member = &cut->roster->members[i];
        *table_add(manifest->processes, 1) =
            (struct saved_process){.job = member->job, .rank = member->rank};
        if (cut->subjects[i])
            capture_process(&capture, i);
    }
}

static void describe_job(struct manifest *manifest)
{
    manifest->job.lineage = order->lineage;
    manifest->job.policy = order->policy;
    manifest->job.policy_directory = manifest_store_text(manifest, order->policy_directory);
    manifest->job.binding = manifest_store_text(manifest, order->binding);
    machine_describe(manifest);
}

static void drop_snapshots(const struct cut *cut, struct tracee *snapshots)
{
    cut_for_each (subject, process, cut)
        if (snapshots[process].pid)
            tracee_kill(&snapshots[process]);
    free(snapshots);
}

// NULL if there is no room for them; the job then has to wait until it is written.
static struct tracee *take_snapshots(const struct cut *cut)
{
    struct tracee *snapshots = allocate(cut->roster->count, sizeof *snapshots);
    cut_for_each (subject, process, cut) {
        if (!capture_snapshot(&capture, process, &snapshots[process])) {
            drop_snapshots(cut, snapshots);
            return NULL;
        }
    }
    return snapshots;
}

static void remove_leftovers(void)
{
    directory_prune(order->directory, 0, INT32_MAX);
}

static uint64_t write_checkpoint(const struct cut *cut, const struct tracee *snapshots)
{
    struct manifest *manifest = &capture.manifest;
    source_list sources = {0};
    capture_file_pages(&capture, &sources);
    cut_for_each (subject, process, cut)
        capture_private_pages(&capture, process, snapshots ? &snapshots[process] : &subject->tracee,
                              &sources);
    describe_job(manifest);
    remove_leftovers(); // of a save that was killed
    manifest->number = directory_next_number(order->directory);
    undo_on_failure(remove_leftovers);
    const uint64_t bytes = pages_write(order->directory, manifest, &sources);
    free(sources.items);
    return bytes + directory_commit(order->directory, manifest);
}

static void mention_wrapper(const struct cut *cut)
{
    cut_for_each (subject, process, cut) {
        if (subject->member.is_wrapped) {
            note("%s runs under a script or another program, which is not saved: a restart runs "
                 "only the MPI program",
                 subject->tracee.name);
            return;
        }
    }
}

uint64_t checkpoint_save(const struct save_order *given, char *summary, size_t room)
{
    order = given;
    const int64_t start = clock_now();
    directory_lock(order->directory, true);
    const struct cut *cut = cut_make(order, survey);
    cut_count(offsetof(struct anchor, checkpoints), 1);
    describe_processes(cut);
    struct tracee *snapshots = order->stopping ? NULL : take_snapshots(cut);
    capture_contents(&capture, snapshots);
    int64_t pause = snapshots ? cut_release() : 0;

    const uint64_t bytes = write_checkpoint(cut, snapshots), number = capture.manifest.number;
    if (snapshots)
        drop_snapshots(cut, snapshots);
    else if (!order->stopping)
        pause = cut_release();
    cut_count(offsetof(struct anchor, pause_nanoseconds), pause);
    cut_count(offsetof(struct anchor, bytes_written), bytes);
    if (order->is_first)
        mention_wrapper(cut);
    directory_prune(order->directory, order->lineage,
                    order->policy.keep ? order->policy.keep : DEFAULT_KEEP);
    if (order->stopping) {
        order->stopping(number);
        cut_kill();
    }
    char fate[64] = "the job was stopped";
    if (!order->stopping)
        snprintf(fate, sizeof fate, "the job paused for %.1f ms", (double)pause / MILLISECOND);
    snprintf(summary, room, "saved checkpoint %lu in %s: wrote %s for %s of memory in %.3f s; %s",
             number, order->directory.path, size_text(bytes),
             size_text(capture.manifest.pages.count * PAGE), (double)(clock_now() - start) / SECOND,
             fate);
    return number;
}
