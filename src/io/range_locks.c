// Tests whether fcntl locks work between all ranks, and replaces them with messages if they do not.
#include "io/range_locks.h"

#include "coll/coll.h"
#include "comm/create.h"
#include "comm/failure.h"
#include "core/p2p.h"
#include "rma/desk.h"

#include <assert.h>
#include <stdlib.h>

// A claim at rank 0, which is granted once no earlier one conflicts with it.
struct entry {
    struct list link;
    struct range_claim claim;
    int rank;
    int64_t conflicts;
};

// Other ranks than 0 use only the desk's communicator.
struct range_locks {
    struct desk desk;
    bool is_serving;
    struct range_claim message;
    struct list entries; // in order of arrival
};

static bool conflict(const struct range_claim *a, const struct range_claim *b)
{
    return (a->writing || b->writing) && a->start < b->end && b->start < a->end;
}

static int grant(const struct range_locks *locks, int rank, int tag)
{
    struct request *request;
    TRY(p2p_isend(locks->desk.comm, TRAFFIC_USER, NULL, 0, predefined(MPI_BYTE), rank, tag,
                  &request));
    return request_abandon(request);
}

static int add_claim(struct range_locks *locks, const struct range_claim *claim, int rank)
{
    struct entry *added = malloc(sizeof *added);
    if (!added)
        return error_no_memory();
    *added = (struct entry){.claim = *claim, .rank = rank};
    list_for_each (link, &locks->entries)
        added->conflicts += conflict(&container_of(link, struct entry, link)->claim, claim);
    list_append(&locks->entries, &added->link);
    return added->conflicts ? MPI_SUCCESS : grant(locks, rank, claim->tag);
}

static int remove_claim(struct range_locks *locks, const struct range_claim *claim, int rank)
{
    bool is_later = false;
    list_for_each_safe (link, &locks->entries) {
        struct entry *entry = container_of(link, struct entry, link);
        if (entry->rank == rank && entry->claim.tag == claim->tag) {
            assert(!entry->conflicts);
            list_remove(link);
            free(entry);
            is_later = true;
        } else if (is_later && conflict(&entry->claim, claim) && --entry->conflicts == 0) {
            TRY(grant(locks, entry->rank, entry->claim.tag));
        }
    }
    return grant(locks, rank, claim->tag);
}

static int answer(struct desk *desk, int origin)
{
    struct range_locks *locks = container_of(desk, struct range_locks, desk);
    return (locks->message.releases ? remove_claim : add_claim)(locks, &locks->message, origin);
}

// With mount options such as NFS's "nolock" and Lustre's "localflock", locks succeed but are local
// to each host. To detect that, rank 0 takes a lock and the others check that they see it.
static int find_whether_system_locks_work(struct file *file, int *work)
{
    struct comm *comm = file->comm;
    *work = comm->rank != 0 || disk_set_probe_lock(&file->disk, comm->id, true);
    int error = coll_barrier(comm);
    if (comm->rank != 0)
        *work = disk_sees_probe_lock(&file->disk, comm->id);
    if (!error)
        error = coll_allreduce(comm, MPI_IN_PLACE, work, 1, MPI_INT, MPI_MIN);
    if (comm->rank == 0)
        disk_set_probe_lock(&file->disk, comm->id, false);
    return error;
}

// Takes ownership of `comm`.
static int set_up(struct file *file, struct comm *comm)
{
    struct range_locks *locks = file->range_locks = calloc(1, sizeof *locks);
    if (!locks) {
        object_release(comm);
        return error_no_memory();
    }
    comm->is_private = true;
    list_init(&locks->entries);
    locks->desk = (struct desk){
        .comm = comm, .message = &locks->message, .room = sizeof locks->message, .answer = answer};
    if (comm->rank == 0)
        TRY(desk_open(&locks->desk));
    locks->is_serving = comm->rank == 0;
    return MPI_SUCCESS;
}

int range_locks_open(struct file *file)
{
    if (file->range_locks)
        return MPI_SUCCESS;
    int system_locks_work;
    TRY(find_whether_system_locks_work(file, &system_locks_work));
    if (system_locks_work)
        return MPI_SUCCESS;
    // The file's own communicator may have the desk of its shared pointer.
    struct comm *comm;
    TRY(comm_duplicate(file->comm, &comm));
    const int error = agree_on_error(file->comm, set_up(file, comm));
    if (error)
        range_locks_close(file);
    return error;
}

void range_locks_close(struct file *file)
{
    struct range_locks *locks = file->range_locks;
    if (!locks)
        return;
    if (locks->is_serving)
        desk_close(&locks->desk);
    object_release(locks->desk.comm);
    free(locks);
    file->range_locks = NULL;
}

struct range_claim range_claim_of(int64_t start, int64_t end, bool writing)
{
    return (struct range_claim){start, end, desk_new_reply_tag(), writing, false};
}

int range_locks_ask(struct file *file, const struct range_claim *claim, struct request **sent,
                    struct request **granted)
{
    struct comm *comm = file->range_locks->desk.comm;
    struct datatype *byte = predefined(MPI_BYTE);
    TRY(p2p_isend(comm, TRAFFIC_USER, claim, sizeof *claim, byte, 0, TAG_DESK, sent));
    // Rank 0 replies, but MPI_ANY_SOURCE tells deadlock detection that any rank may hold the range.
    return p2p_irecv(comm, TRAFFIC_USER, NULL, 0, byte, MPI_ANY_SOURCE, claim->tag, granted);
}

int range_locks_await(struct file *file, const struct range_claim *claim)
{
    struct request *sent = NULL, *granted = NULL;
    struct failure failure = {0};
    failure_note(&failure, range_locks_ask(file, claim, &sent, &granted));
    failure_note(&failure, request_wait(&sent, NULL));
    failure_note(&failure, request_wait(&granted, NULL));
    return failure_raise(&failure, -1);
}
