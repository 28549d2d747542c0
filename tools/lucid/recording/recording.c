// Maps what a job has recorded, and walks its journals.
#include "recording.h"

#include "common/ticks.h"
#include "lucid/source.h"

#include <err.h>
#include <sys/mman.h>
#include <sys/stat.h>

const void *recording_at(const struct recording *recording, uint64_t offset, size_t bytes)
{
    const bool is_there = offset && offset % sizeof(int64_t) == 0 && offset <= recording->bytes &&
                          bytes <= recording->bytes - offset;
    return is_there ? recording->memory + offset : NULL;
}

const struct chunk *chunk_at(const struct recording *recording, uint64_t offset)
{
    const struct chunk *chunk = recording_at(recording, offset, sizeof *chunk);
    return chunk && recording_at(recording, offset, sizeof *chunk + chunk->used) ? chunk : NULL;
}

static bool has_more(const struct recording *recording, struct walk *walk, size_t bytes)
{
    while ((size_t)(walk->end - walk->place) < bytes) {
        const struct chunk *chunk = chunk_at(recording, walk->next);
        if (!chunk)
            return false;
        *walk = (struct walk){chunk->next, chunk->data, chunk->data + chunk->used};
    }
    return true;
}

const void *next_record(const struct recording *recording, struct walk *walk, enum record_kind kind)
{
    while (has_more(recording, walk, sizeof(struct record))) {
        const struct record *record = (const struct record *)walk->place;
        if (record->size < sizeof *record || record->size > (size_t)(walk->end - walk->place))
            return NULL;
        walk->place += record->size;
        if (record->kind == kind)
            return record;
    }
    return NULL;
}

const struct trace_event *next_event(const struct recording *recording, struct walk *walk)
{
    if (!has_more(recording, walk, sizeof(struct trace_event)))
        return NULL;
    const struct trace_event *event = (const struct trace_event *)walk->place;
    const size_t bytes = is_message(event) ? sizeof(struct trace_message) : sizeof *event;
    if ((size_t)(walk->end - walk->place) < bytes)
        return NULL;
    walk->place += bytes;
    return event;
}

static void *list_records(const struct recording *recording, const struct journal *journal,
                          enum record_kind kind, uint32_t *count)
{
    for (struct walk walk = {.next = journal->records}; next_record(recording, &walk, kind);)
        ++*count;
    const void **list = allocate(*count + 1, sizeof *list);
    struct walk walk = {.next = journal->records};
    for (uint32_t i = 0; i < *count; i++)
        list[i] = next_record(recording, &walk, kind);
    return list;
}

static const struct journal *journal_at(const struct recording *recording, uint64_t offset)
{
    return recording_at(recording, offset, sizeof(struct journal));
}

static void add_threads(struct recording *recording, int rank)
{
    const struct journal *newest = journal_at(recording, recording->rank_records[rank]->journals);
    int count = 0;
    for (const struct journal *each = newest; each; each = journal_at(recording, each->older))
        count++;
    recording->threads = checked(reallocarray(
        recording->threads, recording->thread_count + count + 1, sizeof *recording->threads));
    struct thread_record *threads = recording->threads + recording->thread_count;
    recording->thread_count += count;
    for (const struct journal *each = newest; count--; each = journal_at(recording, each->older)) {
        struct thread_record *thread = &threads[count];
        *thread = (struct thread_record){.rank = rank, .number = count, .journal = each};
        thread->sites = list_records(recording, each, RECORD_SITE, &thread->site_count);
        thread->comms = list_records(recording, each, RECORD_COMM, &thread->comm_count);
    }
}

// Finds the rate of the ticks by comparing both clocks over the whole run.
static void set_clock(struct recording *recording)
{
    const struct rank_record *first = recording->first;
    ticks_are_cycles = first->ticks_are_cycles;
    const struct moment now = ticks_moment();
    recording->now = now.ticks;
    recording->now_monotonic = now.nanoseconds + nanoseconds_skipped;
    recording->seconds_per_tick = (double)(now.nanoseconds - first->begun_nanoseconds) / SECOND /
                                  (double)(now.ticks - first->begun);
}

struct recording recording_create(const char *memory, size_t bytes, int ranks)
{
    return (struct recording){.memory = memory,
                              .bytes = bytes,
                              .ranks = ranks,
                              .rank_records = allocate(ranks + 1, sizeof(struct rank_record *)),
                              .locations = allocate(ranks + 1, sizeof(struct rank_location))};
}

void recording_index(struct recording *recording)
{
    for (int rank = 0; rank < recording->ranks; rank++) {
        const struct rank_record *rank_record = recording->rank_records[rank];
        if (!rank_record)
            continue;
        if (rank_record->layout != JOURNAL_LAYOUT)
            errx(EXIT_FAILURE, "rank %d ran another build of Lucid; use that one's mpiexec", rank);
        if (!recording->first || rank_record->begun < recording->first->begun)
            recording->first = rank_record;
        add_threads(recording, rank);
    }
    if (!recording->first)
        errx(EXIT_FAILURE, "the job has recorded nothing; start it with --report or --trace");
    recording->begun = recording->first->begun;
}

struct recording recording_of_node(const struct running_job *job)
{
    struct stat file;
    void *memory = fstat(job->segment, &file) == 0
                       ? mmap(NULL, file.st_size, PROT_READ, MAP_SHARED, job->segment, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map what the job has recorded");
    struct recording recording = recording_create(memory, file.st_size, job->size);
    recording.node_count = 1;
    for (int rank = 0; rank < job->size; rank++)
        recording.rank_records[rank] = recording_at(
            &recording, job->header->mailboxes[rank].status.record, sizeof(struct rank_record));
    recording_index(&recording);
    set_clock(&recording);
    return recording;
}

struct recording recording_open(const struct running_job *job)
{
    return job_uses_parts(job) ? recording_unpack(parts_collect(job, (char *[]){"records", NULL}))
                               : recording_of_node(job);
}

void recording_close(struct recording *recording)
{
    for_each_thread (thread, recording) {
        free(thread->sites);
        free(thread->comms);
    }
    free(recording->threads);
    free(recording->rank_records);
    free(recording->locations);
    munmap((void *)recording->memory, recording->bytes);
}

int64_t end_of_rank(const struct recording *recording, int rank)
{
    const int64_t ended = recording->rank_records[rank]->ended;
    return ended ? ended : recording->now;
}

const struct site *site_with_id(const struct recording *recording, uint64_t id)
{
    for_each_thread (thread, recording)
        for (const struct site **site = thread->sites;
             (uint64_t)thread->rank == id >> ID_RANK_SHIFT && *site; site++)
            if ((*site)->record.id == id)
                return *site;
    return NULL;
}

struct capacity capacity_of(const struct recording *recording, bool only_crowded)
{
    struct capacity sum = {0, 0};
    scoped bool *is_counted = allocate(recording->node_count, sizeof *is_counted);
    for (int rank = 0; rank < recording->ranks; rank++) {
        const struct rank_record *rank_record = recording->rank_records[rank];
        if (!rank_record || is_counted[recording->locations[rank].node] ||
            (only_crowded && rank_record->local_ranks <= rank_record->cpus))
            continue;
        is_counted[recording->locations[rank].node] = true;
        sum = (struct capacity){sum.ranks + rank_record->local_ranks, sum.cpus + rank_record->cpus};
    }
    sum.cpus = (int)max64(sum.cpus, 1); // nodes that share a machine may each have been given none
    return sum;
}

json_t *describe_site(const struct site *site)
{
    json_t *description = json_object();
    set_text(description, "call", site->name);
    set_source(description, site->module, site->address);
    return description;
}

const char *lock_class_name(uint32_t class)
{
    static const char *const names[] = {
#define LOCK(name, description) #name,
#include "common/locks.def"
#undef LOCK
    };
    return class < length_of(names) ? names[class] : "unknown";
}
