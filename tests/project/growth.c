// Does each kind of work at one size, for test_growth.py, and prints the memory that it took.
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
MANY(attached_regions, int64_t, MPI_Win_attach(window, &items[i], 4),
     MPI_Win_detach(window, &items[i]))

#define WORK(name)  \
    {               \
#name, name \
    }
static const struct {
    const char *name;
    void (*run)(int count);
} kinds[] = {
    WORK(pending_receives), WORK(unexpected_messages), WORK(synchronous_sends),
    WORK(cancelled_sends),  WORK(buffered_sends),      WORK(communicators),
    WORK(nested_datatypes), WORK(pending_collectives), WORK(keyvals),
    WORK(error_classes),    WORK(allocations),         WORK(attached_regions),
};

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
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
    MPI_Win_free(&window);
    return MPI_Finalize();
}
