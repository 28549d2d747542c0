// Writes an OTF2 trace. Every communicator is defined as the world, so messages name world ranks.
#include "trace.h"

#include <dirent.h>
#include <err.h>
#include <inttypes.h>
#include <otf2/otf2.h>
#include <string.h>
#include <unistd.h>

enum { GROUP_OF_LOCATIONS, GROUP_OF_RANKS };

struct writer {
    OTF2_Archive *archive;
    OTF2_EvtWriter *events;
    OTF2_GlobalDefWriter *definitions;
    json_t *strings, *regions; // from the text to its number
    json_t *comms;             // from the id to its "number" and "name"
    uint64_t *event_counts;    // for each thread
    int64_t length;
};

static bool has_failed;

static OTF2_ErrorCode note_error(void *path, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *pattern, va_list arguments)
{
    if (code > OTF2_SUCCESS && !has_failed)
        warnx("cannot write %s: %s", (const char *)path, OTF2_Error_GetDescription(code));
    has_failed |= code > OTF2_SUCCESS;
    return code;
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool is_final)
{
    return OTF2_FLUSH;
}

static uint32_t number_of(json_t *known, const char *text)
{
    if (!json_object_get(known, text))
        json_object_set_new_nocheck(known, text, json_integer((json_int_t)json_object_size(known)));
    return integer_at(known, text);
}

static uint32_t number_of_comm(const struct writer *writer, const struct comm_record *comm)
{
    char id[24];
    snprintf(id, sizeof id, "%" PRIx64, comm->id);
    json_t *known = object_at(writer->comms, id);
    if (!json_object_size(known)) {
        set_integer(known, "number", (long long)json_object_size(writer->comms) - 1);
        set_text(known, "name", comm->name);
    }
    return integer_at(known, "number");
}

static void write_step(void *argument, const struct step *step)
{
    struct writer *writer = argument;
    writer->length = max64(writer->length, step->time);
    if (step->kind == TRACE_LOCK_WAIT) {
        scoped char *name = format("waiting for the %s lock", step->lock);
        const uint32_t region = number_of(writer->regions, name);
        OTF2_EvtWriter_Enter(writer->events, NULL, step->time - step->nanoseconds, region);
        OTF2_EvtWriter_Leave(writer->events, NULL, step->time, region);
    } else if (step->site) {
        (step->kind == TRACE_ENTER ? OTF2_EvtWriter_Enter : OTF2_EvtWriter_Leave)(
            writer->events, NULL, step->time, number_of(writer->regions, step->site->name));
    } else {
        (step->kind == TRACE_SEND ? OTF2_EvtWriter_MpiSend : OTF2_EvtWriter_MpiRecv)(
            writer->events, NULL, step->time, step->peer, number_of_comm(writer, step->comm),
            step->tag, step->bytes);
    }
}

// Each thread is an OTF2 location. The number of a rank's first thread equals the rank.
static OTF2_LocationRef location_of(const struct thread_record *thread)
{
    return (uint64_t)thread->number << 32 | (uint32_t)thread->rank;
}

// A rank that recorded nothing needs a location too.
static struct thread_record *list_locations(const struct recording *recording, size_t *count)
{
    static const struct journal empty;
    struct thread_record *list = allocate(recording->thread_count + recording->ranks, sizeof *list);
    for (int rank = 0; rank < recording->ranks; rank++)
        list[rank] = (struct thread_record){.rank = rank, .journal = &empty};
    *count = recording->ranks;
    for_each_thread (thread, recording)
        list[thread->number ? (*count)++ : (size_t)thread->rank] = *thread;
    return list;
}

static void write_events(struct writer *writer, const struct trace *trace,
                         const struct thread_record *threads, size_t count)
{
    OTF2_Archive_OpenEvtFiles(writer->archive);
    OTF2_Archive_OpenDefFiles(writer->archive);
    for (size_t i = 0; i < count && !has_failed; i++) {
        const OTF2_LocationRef location = location_of(&threads[i]);
        writer->events = OTF2_Archive_GetEvtWriter(writer->archive, location);
        trace_replay(trace, &threads[i], write_step, writer);
        OTF2_EvtWriter_GetNumberOfEvents(writer->events, &writer->event_counts[i]);
        OTF2_Archive_CloseEvtWriter(writer->archive, writer->events);
        OTF2_Archive_CloseDefWriter(writer->archive,
                                    OTF2_Archive_GetDefWriter(writer->archive, location));
    }
    OTF2_Archive_CloseDefFiles(writer->archive);
    OTF2_Archive_CloseEvtFiles(writer->archive);
}

static OTF2_StringRef define_string(const struct writer *writer, const char *text)
{
    const bool is_new = !json_object_get(writer->strings, text);
    const OTF2_StringRef number = number_of(writer->strings, text);
    if (is_new)
        OTF2_GlobalDefWriter_WriteString(writer->definitions, number, text);
    return number;
}

// Returns the rank's place in the system tree, where hosts lie below the machine.
static uint32_t define_host(const struct writer *writer, json_t *hosts, const char *name)
{
    if (!name)
        return 0;
    scoped char *text = printable(name);
    const bool is_new = !json_object_get(hosts, text);
    const uint32_t place = 1 + number_of(hosts, text);
    if (is_new)
        OTF2_GlobalDefWriter_WriteSystemTreeNode(writer->definitions, place,
                                                 define_string(writer, text),
                                                 define_string(writer, "node"), 0);
    return place;
}

static void define_locations(const struct writer *writer, const struct rank_location *locations,
                             const struct thread_record *threads, size_t count)
{
    const OTF2_StringRef machine = define_string(writer, "machine");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer->definitions, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    json_auto_t *hosts = json_object();
    for (size_t i = 0; i < count && threads[i].number == 0; i++) {
        const uint32_t host = define_host(writer, hosts, locations[i].host);
        scoped char *name = format("rank %zu", i);
        OTF2_GlobalDefWriter_WriteLocationGroup(writer->definitions, i, define_string(writer, name),
                                                OTF2_LOCATION_GROUP_TYPE_PROCESS, host,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
    }
    for (size_t i = 0; i < count; i++) {
        scoped char *name = format("thread %d", threads[i].number);
        OTF2_GlobalDefWriter_WriteLocation(
            writer->definitions, location_of(&threads[i]), define_string(writer, name),
            OTF2_LOCATION_TYPE_CPU_THREAD, writer->event_counts[i], threads[i].rank);
    }
}

static void define_regions(const struct writer *writer)
{
    const OTF2_StringRef none = define_string(writer, "");
    const char *text;
    json_t *number;
    json_object_foreach (writer->regions, text, number) {
        const OTF2_StringRef name = define_string(writer, text);
        OTF2_GlobalDefWriter_WriteRegion(writer->definitions, json_integer_value(number), name,
                                         name, none, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI,
                                         OTF2_REGION_FLAG_NONE, none, 0, 0);
    }
}

static void define_comms(const struct writer *writer, int ranks)
{
    const OTF2_StringRef none = define_string(writer, "");
    scoped uint64_t *members = allocate(ranks, sizeof *members);
    for (int rank = 0; rank < ranks; rank++)
        members[rank] = rank;
    OTF2_GlobalDefWriter_WriteGroup(writer->definitions, GROUP_OF_LOCATIONS, none,
                                    OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, ranks, members);
    OTF2_GlobalDefWriter_WriteGroup(writer->definitions, GROUP_OF_RANKS, none,
                                    OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                    OTF2_GROUP_FLAG_NONE, ranks, members);
    const char *id;
    json_t *comm;
    json_object_foreach (writer->comms, id, comm)
        OTF2_GlobalDefWriter_WriteComm(writer->definitions, integer_at(comm, "number"),
                                       define_string(writer, string_at(comm, "name")),
                                       GROUP_OF_RANKS, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
}

static void write_archive(OTF2_Archive *archive, const struct trace *trace)
{
    size_t count;
    scoped struct thread_record *threads = list_locations(trace->recording, &count);
    scoped uint64_t *event_counts = allocate(count, sizeof *event_counts);
    json_auto_t *tables = json_object();
    struct writer writer = {.archive = archive,
                            .strings = object_at(tables, "strings"),
                            .regions = object_at(tables, "regions"),
                            .comms = object_at(tables, "comms"),
                            .event_counts = event_counts};
    write_events(&writer, trace, threads, count);
    writer.definitions = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(writer.definitions, 1000000000, 0, writer.length + 1,
                                              OTF2_UNDEFINED_TIMESTAMP);
    define_locations(&writer, trace->recording->locations, threads, count);
    define_regions(&writer);
    define_comms(&writer, trace->recording->ranks);
}

// OTF2 refuses to overwrite a trace. This removes only OTF2's own files from the old folder.
static void remove_old_trace(const char *path, const char *stem)
{
    DIR *folder = access(path, F_OK) == 0 ? opendir(stem) : NULL;
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *ending = entry->d_name + strspn(entry->d_name, "0123456789");
        if (strcmp(ending, ".evt") == 0 || strcmp(ending, ".def") == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    rmdir(stem);
}

bool write_otf2(const struct trace *trace, const char *path)
{
    static const OTF2_FlushCallbacks flushing = {.otf2_pre_flush = always_flush};
    scoped char *stem = checked(strndup(path, strlen(path) - strlen(".otf2")));
    remove_old_trace(path, stem);
    char *slash = strrchr(stem, '/');
    const char *folder = !slash          ? "."
                         : slash == stem ? "/"
                                         : stem,
               *name = slash ? slash + 1 : stem;
    if (slash)
        *slash = '\0';
    OTF2_Error_RegisterCallback(note_error, (void *)path);
    OTF2_Archive *archive = OTF2_Archive_Open(
        folder, name, OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
        OTF2_CHUNK_SIZE_DEFINITIONS_DEFAULT, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, "Lucid MPI " LUCID_VERSION);
    scoped char *description = format("format %d, events lost %lld, unpaired messages %lld",
                                      TRACE_FORMAT, trace->events_lost, trace->unpaired);
    OTF2_Archive_SetDescription(archive, description);
    if (!has_failed)
        write_archive(archive, trace);
    OTF2_Archive_Close(archive);
    return !has_failed;
}
