// A parcel has the blocks of a node's journals with no gaps, then a label for each rank, then the
// waybill. Its offsets count from its start, and its times are the node's own ticks.
#include "parcel.h"

#include "common/clock.h"

#include <err.h>
#include <math.h>
#include <string.h>

struct label {
    uint64_t rank, dossier;
};

struct waybill {
    uint64_t layout, ranks, labels;
    int64_t ticks, monotonic; // one moment; the second is on the clock that the launcher reads
    double nanoseconds_per_tick;
};

struct packer {
    FILE *out;
    const struct recording *recording;
    uint64_t size;
};

// Returns the offset.
static uint64_t pack(struct packer *packer, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, packer->out);
    packer->size += size;
    return packer->size - size;
}

// The job may still be adding to it.
static uint64_t pack_chain(struct packer *packer, uint64_t offset)
{
    const struct chunk *chunk = chunk_at(packer->recording, offset);
    const uint64_t first = chunk ? packer->size : 0;
    while (chunk) {
        const struct chunk *next = chunk_at(packer->recording, chunk->next);
        const uint32_t used = chunk->used / sizeof(uint64_t) * sizeof(uint64_t);
        const struct chunk head = {next ? packer->size + sizeof head + used : 0, used, used};
        pack(packer, &head, sizeof head);
        pack(packer, chunk->data, used);
        chunk = next;
    }
    return first;
}

static uint64_t pack_journal(struct packer *packer, struct journal journal, uint64_t older)
{
    journal.older = older;
    journal.events = pack_chain(packer, journal.events); // first, so that all have their sites
    journal.records = pack_chain(packer, journal.records);
    return pack(packer, &journal, sizeof journal);
}

static void pack_recording(FILE *out, const struct recording *recording)
{
    struct packer packer = {out, recording, 0};
    pack(&packer, &(uint64_t){0}, sizeof(uint64_t)); // no block lies at 0
    scoped uint64_t *newest = allocate(recording->ranks, sizeof *newest);
    for_each_thread (thread, recording)
        newest[thread->rank] = pack_journal(&packer, *thread->journal, newest[thread->rank]);
    scoped struct label *labels = allocate(recording->ranks, sizeof *labels);
    struct waybill waybill = {JOURNAL_LAYOUT, recording->ranks, .ticks = recording->now,
                              .monotonic = recording->now_monotonic,
                              .nanoseconds_per_tick = recording->seconds_per_tick * SECOND};
    for (int rank = 0; rank < recording->ranks; rank++) {
        if (!recording->dossiers[rank])
            continue;
        struct dossier dossier = *recording->dossiers[rank];
        dossier.journals = newest[rank];
        labels[waybill.labels++] = (struct label){rank, pack(&packer, &dossier, sizeof dossier)};
    }
    pack(&packer, labels, waybill.labels * sizeof *labels);
    pack(&packer, &waybill, sizeof waybill);
}

void parcel_write(FILE *out, const struct running_job *job)
{
    if (!job->header || !job->header->is_recorded)
        return;
    struct recording recording = recording_of_node(job);
    pack_recording(out, &recording);
    recording_close(&recording);
}

// Changes one parcel where it lies in the survey.
struct unpacker {
    const struct recording *recording;
    const struct boot_finding *finding;
    const struct waybill *waybill;
};

static void *follow(const struct unpacker *unpacker, uint64_t *link, size_t bytes)
{
    if (*link)
        *link += (const char *)(unpacker->finding + 1) - unpacker->recording->memory;
    return (void *)recording_at(unpacker->recording, *link, bytes);
}

static int64_t span_of(const struct unpacker *unpacker, int64_t ticks)
{
    return llround((double)ticks * unpacker->waybill->nanoseconds_per_tick);
}

// Between its two readings, a clock is taken to drift evenly. 0 stays so: it stands for no time.
static int64_t moment_of(const struct unpacker *unpacker, int64_t ticks)
{
    const struct waybill *waybill = unpacker->waybill;
    const struct boot_clock *first = unpacker->finding->clocks, *last = first + 1;
    const int64_t there = waybill->monotonic + span_of(unpacker, ticks - waybill->ticks);
    const double way = (double)(there - first->time) / (double)max64(last->time - first->time, 1);
    const int64_t drift = llround((double)(last->offset - first->offset) * fmin(fmax(way, 0), 1));
    return ticks ? there + first->offset + drift : 0;
}

static void convert_waits(const struct unpacker *unpacker, int64_t waits[CAUSES])
{
    for (int cause = 0; cause < CAUSES; cause++)
        waits[cause] = span_of(unpacker, waits[cause]);
}

static void convert_records(const struct unpacker *unpacker, uint64_t first)
{
    struct walk walk = {.next = first};
    for (struct site *site;
         (site = (void *)next_record(unpacker->recording, &walk, RECORD_SITE));) {
        site->time = span_of(unpacker, site->time);
        site->waited = span_of(unpacker, site->waited);
        convert_waits(unpacker, site->long_waits);
    }
    walk = (struct walk){.next = first};
    for (struct peer *peer; (peer = (void *)next_record(unpacker->recording, &walk, RECORD_PEER));)
        convert_waits(unpacker, peer->long_waits);
}

static void convert_events(const struct unpacker *unpacker, uint64_t first)
{
    struct walk walk = {.next = first};
    for (struct trace_event *event; (event = (void *)next_event(unpacker->recording, &walk));) {
        if (is_message(event))
            continue;
        event->time = moment_of(unpacker, event->time);
        if (event->kind == TRACE_LEAVE)
            event->amount = (float)span_of(unpacker, (int64_t)event->amount);
        else if (event->kind == TRACE_ENTER && event->duration)
            event->duration = min64(max64(span_of(unpacker, event->duration), 1), UINT32_MAX);
    }
}

static void follow_chain(const struct unpacker *unpacker, uint64_t *link)
{
    for (struct chunk *chunk; (chunk = follow(unpacker, link, sizeof *chunk));)
        link = &chunk->next;
}

static void unpack_dossier(const struct unpacker *unpacker, struct dossier *dossier)
{
    dossier->begun = moment_of(unpacker, dossier->begun);
    dossier->ended = moment_of(unpacker, dossier->ended);
    dossier->paused_since = moment_of(unpacker, dossier->paused_since);
    dossier->paused = span_of(unpacker, dossier->paused);
    uint64_t newest = dossier->journals, *link = &newest;
    for (struct journal *journal; (journal = follow(unpacker, link, sizeof *journal));) {
        journal->time_in_calls = span_of(unpacker, journal->time_in_calls);
        journal->open_since = moment_of(unpacker, journal->open_since);
        follow_chain(unpacker, &journal->records);
        follow_chain(unpacker, &journal->events);
        convert_records(unpacker, journal->records);
        convert_events(unpacker, journal->events);
        link = &journal->older;
    }
    dossier->journals = newest;
}

// NULL if the node has recorded nothing, or its `lucid` has said why it failed.
static struct waybill *waybill_of(struct boot_finding *finding)
{
    if (finding->status || finding->bytes < sizeof(struct waybill) ||
        finding->bytes % sizeof(uint64_t))
        return NULL;
    struct waybill *waybill = (struct waybill *)((char *)(finding + 1) + finding->bytes) - 1;
    if (waybill->layout != JOURNAL_LAYOUT ||
        waybill->labels > (finding->bytes - sizeof *waybill) / sizeof(struct label))
        errx(EXIT_FAILURE, "%s has another build of Lucid; install the same on all hosts",
             finding->host);
    return waybill;
}

static void unpack(struct recording *recording, struct boot_finding *finding,
                   struct waybill *waybill)
{
    const struct unpacker unpacker = {recording, finding, waybill};
    for (struct label *label = (struct label *)waybill - waybill->labels;
         label < (struct label *)waybill; label++) {
        struct dossier *dossier = follow(&unpacker, &label->dossier, sizeof *dossier);
        if (!dossier || label->rank >= (uint64_t)recording->ranks)
            continue;
        unpack_dossier(&unpacker, dossier);
        recording->dossiers[label->rank] = dossier;
        recording->homes[label->rank] = (struct home){recording->node_count, finding->host};
    }
    const int64_t now = moment_of(&unpacker, waybill->ticks);
    recording->now = recording->node_count++ ? max64(recording->now, now) : now;
}

struct recording parcels_join(struct survey survey)
{
    int ranks = 0;
    for_each_finding (finding, &survey)
        if (waybill_of(finding))
            ranks = (int)waybill_of(finding)->ranks;
    struct recording recording = recording_create(survey.memory, survey.bytes, ranks);
    recording.seconds_per_tick = 1.0 / SECOND;
    for_each_finding (finding, &survey)
        if (waybill_of(finding))
            unpack(&recording, finding, waybill_of(finding));
    recording_index(&recording);
    return recording;
}
