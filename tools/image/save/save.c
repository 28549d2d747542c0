// Saves a job: freezes it, records its state, forks snapshots, resumes it, and writes their pages.
#include "save.h"

#include "capture.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/scoped.h"
#include "image/arch/machine.h"
#include "image/journal/segment.h"
#include "image/process/recording.h"
#include "image/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct save_options *options;
static struct capture capture;
static struct directory store; // where this node's pages go; its fd is -1 if the node has no part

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

// Sockets are checked while the job runs, since a stop would restart a socket call's timeout.
static const char *find_obstacle(const struct freeze *freeze, bool is_stopped)
{
    table_for_each (origin, capture.origins)
        close(origin->fd);
    free(capture.origins.items);
    manifest_free(&capture.manifest);
    capture = (struct capture){.freeze = freeze, .options = options};
    if (!is_stopped) {
        for_each_frozen (rank, freeze)
            capture_check_sockets(&capture, rank);
        return *capture.obstacle ? capture.obstacle : NULL;
    }
    for_each_frozen (rank, freeze) {
        capture_check_process(&capture, rank);
        capture_descriptors(&capture, rank);
    }
    capture_check_files(&capture);
    for_each_frozen (rank, freeze)
        if (!*capture.obstacle)
            capture_regions(&capture, rank);
    return *capture.obstacle ? capture.obstacle : NULL;
}

static void describe_processes(const struct freeze *freeze)
{
    struct manifest *manifest = &capture.manifest;
    manifest->job.nanoseconds = clock_now();
    manifest->job.cycles = machine_cycles();
    for (uint32_t i = 0; i < freeze->node_ranks->count; i++) {
        const struct member *member = &freeze->node_ranks->members[i];
        *table_add(manifest->processes, 1) =
            (struct saved_process){.job = member->job, .rank = member->rank};
    }
    for_each_frozen (rank, freeze)
        capture_process(&capture, rank);
}

// What a restart needs to know before it starts any process.
static void describe_job(struct manifest *manifest)
{
    scoped struct job_ranks *job_ranks = options->job_ranks();
    if (job_ranks->nodes != max64(options->parts, 1))
        give_up("ranks were starting on another host");
    for (uint64_t i = 0; i < job_ranks->count; i++)
        *table_add(manifest->ranks, 1) = job_ranks->ranks[i];
    struct saved_job *job = &manifest->job;
    job->time = time(NULL);
    job->policy = options->policy;
    job->policy_directory = manifest_store_text(manifest, options->policy_directory);
    job->binding = manifest_store_text(manifest, options->binding);
    job->universe = job_ranks->universe;
    memcpy(job->key, job_ranks->key, sizeof job->key);
    job->all_nodes = job_ranks->all_nodes;
    job->parts = options->parts;
}

static void describe_journal(struct manifest *manifest)
{
    manifest->job.lineage = options->lineage;
    manifest->journal.home = manifest_store_text(manifest, options->directory.path);
    manifest->journal.is_turned_off = !options->has_journal;
}

static void drop_snapshots(const struct freeze *freeze, struct tracee *snapshots)
{
    for_each_frozen (rank, freeze)
        if (snapshots[rank->index].pid)
            tracee_kill(&snapshots[rank->index]);
    free(snapshots);
}

// Returns NULL if a fork fails. The job must then stay stopped while it is written.
static struct tracee *take_snapshots(const struct freeze *freeze)
{
    struct tracee *snapshots = allocate(freeze->node_ranks->count, sizeof *snapshots);
    for_each_frozen (rank, freeze) {
        if (!capture_snapshot(&capture, rank, &snapshots[rank->index])) {
            drop_snapshots(freeze, snapshots);
            return NULL;
        }
    }
    return snapshots;
}

static bool must_keep_part; // the first node may commit the part, so it must not be removed

static void prune_journal(void)
{
    if (store.fd < 0 || !options->has_journal)
        return;
    int64_t first = directory_first_segment(store, options->lineage);
    if (is_multi_node() && options->part == 0) // the job may have had one node at first
        first = min64(first, directory_first_segment(options->directory, options->lineage));
    scoped char *journal = journal_path(options->directory.path, options->lineage, options->part);
    journal_prune(journal, min64(first, (int64_t)capture.manifest.journal.segment));
}

static void remove_leftovers(void)
{
    if (!is_multi_node())
        directory_prune(store, 0, INT32_MAX);
    else if (store.fd >= 0 && !must_keep_part)
        part_prune(options->directory, store);
}

static uint64_t choose_number(void)
{
    store = options->directory;
    if (is_multi_node())
        store =
            options->part < 0 ? (struct directory){.fd = -1} : part_create(store, options->part);
    remove_leftovers(); // left by a save that was killed
    struct tally tally = {.number = directory_next_number(options->directory)};
    node_barrier_exchange(NULL, &tally);
    undo_on_failure(remove_leftovers);
    return tally.number;
}

static uint64_t write_own_part(const struct freeze *freeze, const struct tracee *snapshots)
{
    struct manifest *manifest = &capture.manifest;
    scoped source_list sources = {0};
    capture_file_pages(&capture, &sources);
    for_each_frozen (rank, freeze)
        capture_private_pages(&capture, rank, snapshots ? &snapshots[rank->index] : &rank->tracee,
                              &sources);
    machine_describe(manifest);
    const uint64_t bytes = pages_write(store, manifest, &sources);
    capture_sync_files(&capture);
    recording_sync();
    return bytes + directory_commit(store, manifest);
}

// Checks that every node's manifest is visible here. If each host has a local folder of that name,
// nothing else would show the mistake until a restart.
static uint64_t commit_parts(struct manifest *whole)
{
    for (int i = 0; i < options->parts; i++) {
        const struct directory part = part_open(options->directory, i);
        if (faccessat(part.fd, entry_name(whole->number, MANIFEST_SUFFIX), R_OK, 0))
            give_up("another host has written to a '%s' of its own; checkpoints need a directory "
                    "that all hosts share",
                    options->directory.path);
        part_close(part);
    }
    return directory_commit(options->directory, whole);
}

// Returns once the checkpoint exists, and those beyond the number to keep have been removed.
static void commit(struct manifest *whole, struct tally *tally)
{
    node_barrier_exchange(NULL, tally);
    must_keep_part = true;
    recording_keep();
    struct tally last = {0};
    if (!options->follows) {
        if (is_multi_node())
            last.bytes = commit_parts(whole);
        if (options->committed)
            options->committed(whole->number);
        directory_prune(options->directory, options->lineage,
                        options->policy.keep ? options->policy.keep : DEFAULT_KEEP);
    }
    node_barrier_exchange(NULL, &last);
    tally->bytes += last.bytes;
    if (is_multi_node() && store.fd >= 0)
        part_prune(options->directory, store);
    prune_journal();
}

static void warn_of_wrapper(const struct freeze *freeze)
{
    for_each_frozen (rank, freeze) {
        if (rank->member.is_wrapped) {
            note("%s runs under a script or another program, which is not saved: a restart runs "
                 "only the MPI program",
                 rank->tracee.name);
            return;
        }
    }
}

static void summarize(struct tally tally, int64_t start, char *summary, size_t room)
{
    char outcome[64] = "the job was stopped";
    if (!options->stops)
        snprintf(outcome, sizeof outcome, "the job paused for %.1f ms",
                 (double)tally.pause / MILLISECOND);
    snprintf(summary, room, "saved checkpoint %ld in %s: wrote %s for %s of memory in %.3f s; %s",
             tally.number, options->directory.path, size_text(tally.bytes),
             size_text(tally.pages * PAGE), (double)(clock_now() - start) / SECOND, outcome);
}

static void start_journaling(const struct freeze *freeze)
{
    struct manifest *manifest = &capture.manifest;
    uint64_t recorder = 0;
    for_each_frozen (rank, freeze)
        recorder = recorder ? recorder : recorder_of(&rank->tracee);
    if (options->part >= 0) {
        recording_connect(recorder, options->start_recorder, options->lineage, options->part);
        for_each_frozen (rank, freeze)
            recording_attach(&rank->tracee, &manifest->processes.items[rank->index]);
        recording_begin_checkpoint(options->directory.path, &manifest->journal);
    }
    for_each_frozen (rank, freeze)
        if (recording_take_input(manifest, rank->index, &rank->tracee))
            manifest->journal.input_reader = rank->index + 1;
    node_barrier(); // a file's record may go to another node's journal
    if (options->part >= 0)
        recording_announce_open_files(manifest, options->directory.fd, !options->stops);
}

void checkpoint_save(const struct save_options *given, char *summary, size_t room)
{
    options = given;
    const int64_t start = clock_now();
    if (!options->follows)
        directory_lock(options->directory, true);
    const struct freeze *freeze = freeze_job(options, find_obstacle);
    struct manifest main_manifest = {0},
                    *whole = is_multi_node() ? &main_manifest : &capture.manifest;
    if (!options->follows)
        describe_job(whole);
    if (is_multi_node())
        describe_journal(whole);
    describe_journal(&capture.manifest);
    freeze_add_to_counter(offsetof(struct anchor, checkpoints), 1);
    describe_processes(freeze);
    struct tracee *snapshots = options->stops ? NULL : take_snapshots(freeze);
    log_debug("checkpoint: %s",
              snapshots ? "writing from forked snapshots while the job continues"
              : options->stops
                  ? "no snapshots are needed, as the job will be stopped"
                  : "a snapshot could not be forked, so the job waits until it is written");
    capture_measure_files(&capture);
    // Measure again, once all nodes have flushed their writes to the file server.
    if (is_multi_node()) {
        node_barrier();
        capture_measure_files(&capture);
    }
    capture_contents(&capture, snapshots || (is_multi_node() && !options->stops));
    if (options->has_journal)
        start_journaling(freeze);
    node_barrier(); // ranks on other nodes may write to the same files
    struct tally tally = {.pause = snapshots ? freeze_release() : 0};

    tally.number = whole->number = capture.manifest.number = choose_number();
    tally.bytes = store.fd >= 0 ? write_own_part(freeze, snapshots) : 0;
    tally.pages = capture.manifest.pages.count;
    if (snapshots)
        drop_snapshots(freeze, snapshots);
    else if (!options->stops)
        tally.pause = freeze_release();
    if (options->is_first && options->part <= 0)
        warn_of_wrapper(freeze);
    commit(whole, &tally);
    freeze_add_to_counter(offsetof(struct anchor, pause_nanoseconds), tally.pause);
    freeze_add_to_counter(offsetof(struct anchor, bytes_written), tally.bytes);
    if (options->stops)
        freeze_kill();
    else if (is_multi_node())
        freeze_await_resume();
    summarize(tally, start, summary, room);
}
