// Packs one node's recording to be sent, and joins those of all nodes onto one clock.
//
// A packed recording holds the blocks of the journals with no gaps, then an entry for each rank,
// then a trailer. Its offsets count from its start, and its times are the node's own ticks.
#include "recording.h"

#include "common/clock.h"

#include <err.h>
#include <math.h>

struct rank_entry {
    uint64_t rank, rank_record;
};

struct trailer {
    uint64_t layout, ranks, entries;
    int64_t ticks, monotonic; // one moment, in ticks and on CLOCK_MONOTONIC
    double nanoseconds_per_tick;
};

struct packer {
    FILE *out;
    const struct recording *recording;
    uint64_t size;
};

// Appends the bytes, and returns their offset.
static uint64_t pack(struct packer *packer, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, packer->out);
    packer->size += size;
    return packer->size - size;
}

// Returns the offset of the first chunk. The job may still be adding to the chain.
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
    // First, so that no event lacks its site's record.
    journal.events = pack_chain(packer, journal.events);
    journal.records = pack_chain(packer, journal.records);
    return pack(packer, &journal, sizeof journal);
}

static void pack_recording(FILE *out, const struct recording *recording)
{
    struct packer packer = {out, recording, 0};
    pack(&packer, &(uint64_t){0}, sizeof(uint64_t)); // offset 0 means no block
    scoped uint64_t *newest = allocate(recording->ranks, sizeof *newest);
    for_each_thread (thread, recording)
        newest[thread->rank] = pack_journal(&packer, *thread->journal, newest[thread->rank]);
    scoped struct rank_entry *entries = allocate(recording->ranks, sizeof *entries);
    struct trailer trailer = {JOURNAL_LAYOUT, recording->ranks, .ticks = recording->now,
                              .monotonic = recording->now_monotonic,
                              .nanoseconds_per_tick = recording->seconds_per_tick * SECOND};
    for (int rank = 0; rank < recording->ranks; rank++) {
        if (!recording->rank_records[rank])
            continue;
        struct rank_record rank_record = *recording->rank_records[rank];
        rank_record.journals = newest[rank];
        entries[trailer.entries++] =
            (struct rank_entry){rank, pack(&packer, &rank_record, sizeof rank_record)};
    }
    pack(&packer, entries, trailer.entries * sizeof *entries);
    pack(&packer, &trailer, sizeof trailer);
}

void recording_pack(FILE *out, const struct running_job *job)
{
    if (!job->header || !job->header->is_recorded)
        return;
    struct recording recording = recording_of_node(job);
    pack_recording(out, &recording);
    recording_close(&recording);
}

// Converts one node's packed recording in place, inside the file of parts.
struct unpacker {
    const struct recording *recording;
    const struct boot_finding *header;
    const struct trailer *trailer;
};

static void *relocate(const struct unpacker *unpacker, uint64_t *link, size_t bytes)
{
    if (*link)
        *link += (const char *)(unpacker->header + 1) - unpacker->recording->memory;
    return (void *)recording_at(unpacker->recording, *link, bytes);
}

static int64_t convert_duration(const struct unpacker *unpacker, int64_t ticks)
{
    return llround((double)ticks * unpacker->trailer->nanoseconds_per_tick);
}

// Converts to the common clock, assuming a steady drift between the two comparisons of the clocks.
// A time of 0 means none, and stays 0.
static int64_t convert_time(const struct unpacker *unpacker, int64_t ticks)
{
    const struct trailer *trailer = unpacker->trailer;
    const struct boot_clock *first = unpacker->header->clocks, *last = first + 1;
    const int64_t there = trailer->monotonic + convert_duration(unpacker, ticks - trailer->ticks);
    const double way = (double)(there - first->time) / (double)max64(last->time - first->time, 1);
    const int64_t drift = llround((double)(last->offset - first->offset) * fmin(fmax(way, 0), 1));
    return ticks ? there + first->offset + drift : 0;
}

static void convert_waits(const struct unpacker *unpacker, int64_t waits[CAUSES])
{
    for (int cause = 0; cause < CAUSES; cause++)
        waits[cause] = convert_duration(unpacker, waits[cause]);
}

static void convert_records(const struct unpacker *unpacker, uint64_t first)
{
    struct walk walk = {.next = first};
    for (struct site *site;
         (site = (void *)next_record(unpacker->recording, &walk, RECORD_SITE));) {
        site->time = convert_duration(unpacker, site->time);
        site->waited = convert_duration(unpacker, site->waited);
        convert_waits(unpacker, site->long_waits);
    }
    walk = (struct walk){.next = first};
    for (struct peer_record *peer;
         (peer = (void *)next_record(unpacker->recording, &walk, RECORD_PEER));)
        convert_waits(unpacker, peer->long_waits);
}

static void convert_events(const struct unpacker *unpacker, uint64_t first)
{
    struct walk walk = {.next = first};
    for (struct trace_event *event; (event = (void *)next_event(unpacker->recording, &walk));) {
        if (is_message(event))
            continue;
        event->time = convert_time(unpacker, event->time);
        if (event->kind == TRACE_LEAVE)
            event->amount = (float)convert_duration(unpacker, (int64_t)event->amount);
        else if (event->kind == TRACE_ENTER && event->duration)
            event->duration =
                min64(max64(convert_duration(unpacker, event->duration), 1), UINT32_MAX);
    }
}

static void relocate_chain(const struct unpacker *unpacker, uint64_t *link)
{
    for (struct chunk *chunk; (chunk = relocate(unpacker, link, sizeof *chunk));)
        link = &chunk->next;
}

static void unpack_rank_record(const struct unpacker *unpacker, struct rank_record *rank_record)
{
    rank_record->begun = convert_time(unpacker, rank_record->begun);
    rank_record->ended = convert_time(unpacker, rank_record->ended);
    rank_record->paused_since = convert_time(unpacker, rank_record->paused_since);
    rank_record->paused = convert_duration(unpacker, rank_record->paused);
    uint64_t newest = rank_record->journals, *link = &newest;
    for (struct journal *journal; (journal = relocate(unpacker, link, sizeof *journal));) {
        journal->time_in_calls = convert_duration(unpacker, journal->time_in_calls);
        journal->open_since = convert_time(unpacker, journal->open_since);
        relocate_chain(unpacker, &journal->records);
        relocate_chain(unpacker, &journal->events);
        convert_records(unpacker, journal->records);
        convert_events(unpacker, journal->events);
        link = &journal->older;
    }
    rank_record->journals = newest;
}

// Returns NULL if the node recorded nothing, or if its `lucid` failed and has said why.
static struct trailer *trailer_of(struct boot_finding *header)
{
    if (header->status || header->bytes < sizeof(struct trailer) ||
        header->bytes % sizeof(uint64_t))
        return NULL;
    struct trailer *trailer = (struct trailer *)((char *)(header + 1) + header->bytes) - 1;
    if (trailer->layout != JOURNAL_LAYOUT ||
        trailer->entries > (header->bytes - sizeof *trailer) / sizeof(struct rank_entry))
        errx(EXIT_FAILURE, "%s has another build of Lucid; install the same on all hosts",
             header->host);
    return trailer;
}

static void unpack(struct recording *recording, struct boot_finding *header,
                   struct trailer *trailer)
{
    const struct unpacker unpacker = {recording, header, trailer};
    for (struct rank_entry *rank_entry = (struct rank_entry *)trailer - trailer->entries;
         rank_entry < (struct rank_entry *)trailer; rank_entry++) {
        struct rank_record *rank_record =
            relocate(&unpacker, &rank_entry->rank_record, sizeof *rank_record);
        if (!rank_record || rank_entry->rank >= (uint64_t)recording->ranks)
            continue;
        unpack_rank_record(&unpacker, rank_record);
        recording->rank_records[rank_entry->rank] = rank_record;
        recording->locations[rank_entry->rank] =
            (struct rank_location){recording->node_count, header->host};
    }
    const int64_t now = convert_time(&unpacker, trailer->ticks);
    recording->now = recording->node_count++ ? max64(recording->now, now) : now;
}

struct recording recording_unpack(struct parts parts)
{
    int ranks = 0;
    for (struct boot_finding *header = NULL; (header = parts_next(&parts, header));)
        if (trailer_of(header))
            ranks = (int)trailer_of(header)->ranks;
    struct recording recording = recording_create(parts.memory, parts.bytes, ranks);
    recording.seconds_per_tick = 1.0 / SECOND;
    for (struct boot_finding *header = NULL; (header = parts_next(&parts, header));)
        if (trailer_of(header))
            unpack(&recording, header, trailer_of(header));
    recording_index(&recording);
    return recording;
}
