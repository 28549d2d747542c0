// Saves a running job: holds it, describes it, takes copies, lets it go, and then writes.
#include "save.h"

#include "capture.h"
#include "common.h"
#include "common/clock.h"
#include "company.h"
#include "files.h"
#include "image/journal/segment.h"
#include "machine.h"
#include "recording.h"
#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct save_order *order;
static struct capture capture;
static struct directory store; // of this node's pages; its descriptor is -1 if it has none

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

// A socket is looked for before the hold, which would restart the time limit of a call on it.
static const char *survey(const struct cut *cut, bool is_held)
{
    table_for_each (origin, capture.origins)
        close(origin->fd);
    free(capture.origins.items);
    manifest_free(&capture.manifest);
    capture = (struct capture){.cut = cut, .order = order};
    if (!is_held) {
        cut_for_each (subject, process, cut)
            capture_check_sockets(&capture, process);
        return *capture.obstacle ? capture.obstacle : NULL;
    }
    cut_for_each (subject, process, cut) {
        capture_check_process(&capture, process);
        capture_descriptors(&capture, process);
    }
    capture_check_files(&capture);
    cut_for_each (subject, process, cut)
        if (!*capture.obstacle)
            capture_regions(&capture, process);
    return *capture.obstacle ? capture.obstacle : NULL;
}

static void describe_processes(const struct cut *cut)
{
    struct manifest *manifest = &capture.manifest;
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

// What a restart needs to know before it starts any process.
static void describe_job(struct manifest *manifest)
{
    struct census *census = order->census();
    if (census->nodes != max64(order->parts, 1))
        give_up("ranks were starting on another host");
    for (uint64_t i = 0; i < census->count; i++)
        *table_add(manifest->ranks, 1) = census->ranks[i];
    struct saved_job *job = &manifest->job;
    job->time = time(NULL);
    job->policy = order->policy;
    job->policy_directory = manifest_store_text(manifest, order->policy_directory);
    job->binding = manifest_store_text(manifest, order->binding);
    job->universe = census->universe;
    memcpy(job->key, census->key, sizeof job->key);
    job->all_nodes = census->all_nodes;
    job->parts = order->parts;
    free(census);
}

static void describe_part(struct manifest *manifest)
{
    manifest->job.lineage = order->lineage;
    manifest->journal.home = manifest_store_text(manifest, order->directory.path);
    manifest->journal.is_turned_off = !order->has_journal;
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

static bool keeps_part; // the leader may commit it from now on

static void prune_journal(void)
{
    if (store.fd < 0 || !order->has_journal)
        return;
    uint64_t first = directory_first_segment(store, order->lineage);
    if (has_company() && order->part == 0) { // the job may have had one node at first
        const uint64_t alone = directory_first_segment(order->directory, order->lineage);
        first = alone < first ? alone : first;
    }
    char *journal = journal_path(order->directory.path, order->lineage, order->part);
    journal_prune(journal,
                  min64((int64_t)(first & INT64_MAX), (int64_t)capture.manifest.journal.segment));
    free(journal);
}

static void remove_leftovers(void)
{
    if (!has_company())
        directory_prune(store, 0, INT32_MAX);
    else if (store.fd >= 0 && !keeps_part)
        part_prune(order->directory, store);
}

static uint64_t choose_number(void)
{
    store = order->directory;
    if (has_company())
        store = order->part < 0 ? (struct directory){.fd = -1} : part_create(store, order->part);
    remove_leftovers(); // of a save that was killed
    struct tally tally = {.number = directory_next_number(order->directory)};
    company_meet(NULL, &tally);
    undo_on_failure(remove_leftovers);
    return tally.number;
}

static uint64_t write_own(const struct cut *cut, const struct tracee *snapshots)
{
    struct manifest *manifest = &capture.manifest;
    source_list sources = {0};
    capture_file_pages(&capture, &sources);
    cut_for_each (subject, process, cut)
        capture_private_pages(&capture, process, snapshots ? &snapshots[process] : &subject->tracee,
                              &sources);
    machine_describe(manifest);
    const uint64_t bytes = pages_write(store, manifest, &sources);
    free(sources.items);
    capture_sync_files(&capture);
    recording_sync();
    return bytes + directory_commit(store, manifest);
}

// Hosts that each have a folder of that name would otherwise notice nothing until a restart.
static uint64_t commit_parts(struct manifest *whole)
{
    for (int i = 0; i < order->parts; i++) {
        const struct directory part = part_open(order->directory, i);
        if (faccessat(part.fd, entry_name(whole->number, MANIFEST_SUFFIX), R_OK, 0))
            give_up("another host has written to a '%s' of its own; checkpoints need a directory "
                    "that all hosts share",
                    order->directory.path);
        part_close(part);
    }
    return directory_commit(order->directory, whole);
}

// Returns once the checkpoint exists, and the older ones have gone.
static void conclude(struct manifest *whole, struct tally *tally)
{
    company_meet(NULL, tally);
    keeps_part = true;
    recording_keep();
    struct tally last = {0};
    if (!order->follows) {
        if (has_company())
            last.bytes = commit_parts(whole);
        if (order->committed)
            order->committed(whole->number);
        directory_prune(order->directory, order->lineage,
                        order->policy.keep ? order->policy.keep : DEFAULT_KEEP);
    }
    company_meet(NULL, &last);
    tally->bytes += last.bytes;
    if (has_company() && store.fd >= 0)
        part_prune(order->directory, store);
    prune_journal();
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

static void summarize(struct tally tally, int64_t start, char *summary, size_t room)
{
    char fate[64] = "the job was stopped";
    if (!order->stops)
        snprintf(fate, sizeof fate, "the job paused for %.1f ms",
                 (double)tally.pause / MILLISECOND);
    snprintf(summary, room, "saved checkpoint %ld in %s: wrote %s for %s of memory in %.3f s; %s",
             tally.number, order->directory.path, size_text(tally.bytes),
             size_text(tally.pages * PAGE), (double)(clock_now() - start) / SECOND, fate);
}

static void record_from_here(const struct cut *cut)
{
    struct manifest *manifest = &capture.manifest;
    uint64_t recorder = 0;
    cut_for_each (subject, process, cut)
        recorder = recorder ? recorder : recording_of(&subject->tracee);
    if (order->part >= 0) {
        recording_connect(recorder, order->start_recorder, order->lineage, order->part);
        cut_for_each (subject, process, cut)
            recording_filter(&subject->tracee, &manifest->processes.items[process]);
        recording_begin_checkpoint(order->directory.path, &manifest->journal);
    }
    cut_for_each (subject, process, cut)
        if (recording_take_input(manifest, process, &subject->tracee))
            manifest->journal.input_reader = process + 1;
    company_wait(); // a file's record may go to another node's journal
    if (order->part >= 0)
        recording_announce_open_files(manifest, order->directory.fd, !order->stops);
}

void checkpoint_save(const struct save_order *given, char *summary, size_t room)
{
    order = given;
    const int64_t start = clock_now();
    if (!order->follows)
        directory_lock(order->directory, true);
    const struct cut *cut = cut_make(order, survey);
    struct manifest apart = {0}, *whole = has_company() ? &apart : &capture.manifest;
    if (!order->follows)
        describe_job(whole);
    describe_part(whole);
    describe_part(&capture.manifest);
    cut_count(offsetof(struct anchor, checkpoints), 1);
    describe_processes(cut);
    struct tracee *snapshots = order->stops ? NULL : take_snapshots(cut);
    capture_measure_files(&capture);
    if (has_company()) { // each node has now sent the server its own writes
        company_wait();
        capture_measure_files(&capture);
    }
    capture_contents(&capture, snapshots || (has_company() && !order->stops));
    if (order->has_journal)
        record_from_here(cut);
    company_wait(); // ranks on other nodes may write to the same files
    struct tally tally = {.pause = snapshots ? cut_release() : 0};

    tally.number = whole->number = capture.manifest.number = choose_number();
    tally.bytes = store.fd >= 0 ? write_own(cut, snapshots) : 0;
    tally.pages = capture.manifest.pages.count;
    if (snapshots)
        drop_snapshots(cut, snapshots);
    else if (!order->stops)
        tally.pause = cut_release();
    if (order->is_first && order->part <= 0)
        mention_wrapper(cut);
    conclude(whole, &tally);
    cut_count(offsetof(struct anchor, pause_nanoseconds), tally.pause);
    cut_count(offsetof(struct anchor, bytes_written), tally.bytes);
    if (order->stops)
        cut_kill();
    else if (has_company())
        cut_await_return();
    summarize(tally, start, summary, room);
}
