// Does each kind of work at one size, for test_growth.py, and prints the memory that it took.
// Rank 0 is measured. Rank 1 only keeps its collectives waiting.
#include "check.h"

#include <malloc.h>
#include <valgrind/callgrind.h>

static MPI_Comm self = MPI_COMM_SELF;
static size_t held;

static void note_memory(void)
{
    const struct mallinfo2 heap = mallinfo2();
    held = heap.uordblks + heap.hblkhd;
}

// Each is matched by the last message to come.
static void pending_receives(int count)
{
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        MPI_Irecv(NULL, 0, MPI_INT, i % 2 ? 0 : MPI_ANY_SOURCE, i, self, &requests[i]);
    note_memory();
    for (int i = count - 1; i >= 0; i--)
        MPI_Send(NULL, 0, MPI_INT, 0, i, self);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void send_all(int count, bool cancels, __typeof__(MPI_Isend) *send)
{
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        send(&count, 1, MPI_INT, 0, i, self, &requests[i]);
    MPI_Probe(0, count - 1, self, MPI_STATUS_IGNORE);
    note_memory();
    for (int i = count - 1; i >= 0; i--)
        cancels ? MPI_Cancel(&requests[i])
                : MPI_Recv(&(int){0}, 1, MPI_INT, MPI_ANY_SOURCE, i, self, MPI_STATUS_IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void unexpected_messages(int count)
{
    send_all(count, false, MPI_Isend);
}

static void synchronous_sends(int count)
{
    send_all(count, false, MPI_Issend);
}

static void cancelled_sends(int count)
{
    send_all(count, true, MPI_Issend);
}

static void cancelled_sends_of_one_tag(int count)
{
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        MPI_Issend(NULL, 0, MPI_INT, 0, 0, self, &requests[i]);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 1, NULL, 0, MPI_INT, 0, 1, self, MPI_STATUS_IGNORE);
    note_memory();
    for (int i = count - 1, cancelled; i >= 0; i--) {
        MPI_Status status;
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    free(requests);
}

static void pending_exchanges(int count)
{
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        MPI_Isendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_INT, 0, i, self,
                      &requests[i]);
    note_memory();
    for (int i = count - 1; i >= 0; i--) {
        MPI_Send(NULL, 0, MPI_INT, 0, i, self);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    free(requests);
}

static void partitioned_requests(int count)
{
    MPI_Request *sends = allocate(2 * sizeof(MPI_Request) * count), *receives = sends + count;
    for (int i = 0; i < count; i++) {
        MPI_Psend_init(NULL, 1, 0, MPI_INT, 0, i, self, MPI_INFO_NULL, &sends[i]);
        MPI_Precv_init(NULL, 1, 0, MPI_INT, 0, i, self, MPI_INFO_NULL, &receives[i]);
    }
    MPI_Startall(2 * count, sends);
    note_memory();
    for (int i = 0; i < count; i++) {
        MPI_Pready(0, sends[i]);
        MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2 * count; i++)
        MPI_Request_free(&sends[i]);
    free(sends);
}

static void messages_beside_collectives(int count)
{
    MPI_Request *requests = allocate(count * sizeof(MPI_Request));
    for (int i = 0; i < count; i++)
        MPI_Ibarrier(MPI_COMM_WORLD, &requests[i]);
    note_memory();
    for (int i = 0; i < count; i++)
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE);
    CALLGRIND_TOGGLE_COLLECT; // how long we spin depends on the other rank
    MPI_Send(&count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    CALLGRIND_TOGGLE_COLLECT;
    free(requests);
}

static void join_collectives_when_told(void)
{
    for (int count; MPI_Recv(&count, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), count;) {
        MPI_Request *requests = allocate(count * sizeof(MPI_Request));
        for (int i = 0; i < count; i++)
            MPI_Ibarrier(MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        free(requests);
    }
}

static void attributes(int count)
{
    int *keyvals = allocate(count * sizeof *keyvals);
    MPI_Comm comm, copy;
    MPI_Comm_dup(self, &comm);
    for (int i = 0; i < count; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, NULL, &keyvals[i], NULL);
        MPI_Comm_set_attr(comm, keyvals[i], &keyvals[i]);
    }
    MPI_Comm_dup(comm, &copy);
    note_memory();
    for (int i = 0; i < count; i += 2)
        MPI_Comm_delete_attr(copy, keyvals[i]);
    for (int i = 0, found; i < count; i++) {
        int *value = &keyvals[i];
        MPI_Comm_get_attr(copy, keyvals[i], &value, &found);
        CHECK(found == i % 2 && value == &keyvals[i]);
        MPI_Comm_free_keyval(&keyvals[i]);
    }
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    free(keyvals);
}

static void buffered_sends(int count)
{
    enum { BYTES = 20000 }; // too many to leave at once
    static char data[BYTES];
    count /= 10;
    int room = count * (BYTES + MPI_BSEND_OVERHEAD);
    void *buffer = allocate(room);
    MPI_Buffer_attach(buffer, room);
    for (int i = 0; i < count; i++)
        MPI_Bsend(data, BYTES, MPI_BYTE, 0, i, self);
    note_memory();
    for (int i = count - 1; i >= 0; i--)
        MPI_Recv(data, BYTES, MPI_BYTE, 0, i, self, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
}

// Makes `count` objects, with `i` and `items` at hand, and frees them in the same order.
#define MANY(name, type, make, release)               \
    static void name(int count)                       \
    {                                                 \
        type *items = allocate(count * sizeof(type)); \
        for (int i = 0; i < count; i++)               \
            make;                                     \
        note_memory();                                \
        for (int i = 0; i < count; i++)               \
            release;                                  \
        free(items);                                  \
    }

static MPI_Win window;

MANY(communicators, MPI_Comm, MPI_Comm_dup(self, &items[i]), MPI_Comm_free(&items[i]))
MANY(nested_datatypes, MPI_Datatype,
     (MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8L * (i + 1)},
                             (MPI_Datatype[]){i ? items[i - 1] : MPI_INT, MPI_SHORT}, &items[i]),
      i == count - 1 && MPI_Type_commit(&items[i])),
     MPI_Type_free(&items[i]))
MANY(pending_collectives, MPI_Request, MPI_Ibarrier(self, &items[i]),
     MPI_Wait(&items[i], MPI_STATUS_IGNORE))
MANY(keyvals, int, MPI_Comm_create_keyval(NULL, NULL, &items[i], NULL),
     MPI_Comm_free_keyval(&items[i]))
MANY(error_classes, int, MPI_Add_error_class(&items[i]), MPI_Remove_error_class(items[i]))
MANY(allocations, void *, MPI_Alloc_mem(100, MPI_INFO_NULL, &items[i]), MPI_Free_mem(items[i]))
// A prime step visits them all, in no order of address.
MANY(attached_regions, int64_t, MPI_Win_attach(window, &items[i * 7919L % count], 4),
     MPI_Win_detach(window, &items[i * 3571L % count]))

#define WORK(name)  \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    void (*run)(int count);
} kinds[] = {
    WORK(pending_receives),
    WORK(unexpected_messages),
    WORK(synchronous_sends),
    WORK(cancelled_sends),
    WORK(buffered_sends),
    WORK(communicators),
    WORK(nested_datatypes),
    WORK(pending_collectives),
    WORK(keyvals),
    WORK(error_classes),
    WORK(allocations),
    WORK(attached_regions),
    WORK(cancelled_sends_of_one_tag),
    WORK(pending_exchanges),
    WORK(partitioned_requests),
    WORK(messages_beside_collectives),
    WORK(attributes),
};

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        join_collectives_when_told();
        return MPI_Finalize();
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, self, &window);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        kinds[i].run(10); // what is set up once does not count
        note_memory();
        const size_t before = held;
        CALLGRIND_ZERO_STATS;
        kinds[i].run((int)strtol(argv[1], NULL, 10));
        CALLGRIND_DUMP_STATS_AT(kinds[i].name);
        printf("%s %zd\n", kinds[i].name, held - before);
    }
    MPI_Send(&(int){0}, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
