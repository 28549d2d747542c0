// Every protocol carries every byte: each size, mode and layout, with the receive early or late.
// RUN: ranks=1,2,3
// RUN: ranks=2 LUCID_SINGLE_COPY=0
// RUN: ranks=2 LUCID_RING_CELLS=2 LUCID_RING_BYTES=1024 LUCID_SPIN_TIME=0
// RUN: ranks=2 LUCID_RING_CELLS=2 LUCID_RING_BYTES=1024 LUCID_SPIN_TIME=0 LUCID_OVERFLOW_LIMIT=0
// RUN: ranks=2 LUCID_EAGER_LIMIT=0 LUCID_UNEXPECTED_LIMIT=0
// RUN: ranks=2 threads LUCID_TRANSPORT=net
// RUN: ranks=2 threads LUCID_TRANSPORT=net LUCID_NET_PROVIDER=udp LUCID_RING_CELLS=8 LUCID_UNEXPECTED_LIMIT=0
#include "check.h"

typedef int send_function(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum { TAG = 5, UNTOUCHED = 0xee };

static int next, previous;
static MPI_Datatype every_other;

static unsigned char byte_at(int index, int sender)
{
    return (unsigned char)(index % 199 + sender);
}

static unsigned char *make_data(int bytes, int stride)
{
    unsigned char *data = allocate((size_t)bytes * stride);
    for (int i = 0, rank = rank_in(MPI_COMM_WORLD); i < bytes; i++)
        data[(size_t)i * stride] = byte_at(i, rank);
    return data;
}

static unsigned char *make_room(int bytes, int stride)
{
    return memset(allocate((size_t)(bytes + 1) * stride), UNTOUCHED, (size_t)(bytes + 1) * stride);
}

static void check_data(unsigned char *data, int bytes, int stride, const MPI_Status *status)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    CHECK_EQUAL(count, bytes);
    CHECK_EQUAL(status->MPI_SOURCE, previous);
    CHECK_EQUAL(status->MPI_TAG, TAG);
    for (int i = 0; i < (bytes + 1) * stride; i++)
        CHECK(data[i] ==
              (i % stride || i == bytes * stride ? UNTOUCHED : byte_at(i / stride, previous)));
    free(data);
}

static MPI_Datatype type_for(int stride)
{
    return stride == 1 ? MPI_BYTE : every_other;
}

static void pass_on(send_function *send, int bytes, int out_stride, int in_stride, bool late)
{
    unsigned char *out = make_data(bytes, out_stride), *in = make_room(bytes, in_stride);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    send(out, bytes, type_for(out_stride), next, TAG, MPI_COMM_WORLD, &requests[0]);
    if (late)
        MPI_Probe(previous, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(in, bytes + 1, type_for(in_stride), previous, TAG, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    check_data(in, bytes, in_stride, &statuses[1]);
    free(out);
}

static void pass_on_blocking(int bytes)
{
    unsigned char *out = make_data(bytes, 1), *in = make_room(bytes, 1);
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Send(out, bytes, MPI_BYTE, next, TAG, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
    check_data(in, bytes, 1, &status);
    free(out);
}

static void replace(int bytes)
{
    unsigned char *data = make_room(bytes, 2);
    for (int i = 0, rank = rank_in(MPI_COMM_WORLD); i < bytes; i++)
        data[(size_t)i * 2] = byte_at(i, rank);
    MPI_Status status;
    MPI_Sendrecv_replace(data, bytes, every_other, next, TAG, previous, TAG, MPI_COMM_WORLD,
                         &status);
    check_data(data, bytes, 2, &status);
}

static void truncate_to(int bytes, int room)
{
    unsigned char *out = make_data(bytes, 1), *in = make_room(room, 1);
    MPI_Status status;
    const int error = MPI_Sendrecv(out, bytes, MPI_BYTE, next, TAG, in, room, MPI_BYTE, previous,
                                   TAG, MPI_COMM_WORLD, &status);
    CHECK_EQUAL(error, MPI_ERR_TRUNCATE);
    char text[MPI_MAX_ERROR_STRING], expected[128];
    int length;
    MPI_Error_string(error, text, &length);
    snprintf(expected, sizeof expected,
             "from rank %d with tag %d has %d bytes, but the receive buffer holds %d", previous,
             TAG, bytes, room);
    CHECK(strstr(text, expected));
    check_data(in, room, 1, &status);
    free(out);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);

    const int sizes[] = {0, 1, 8, 13, 40, 41, 256, 257, 4096, 16384, 16385, 65536, 300001};
    send_function *const sends[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (int way = 0; way < 24; way++)
            pass_on(sends[way / 8], sizes[i], 1 + way % 2, 1 + way / 2 % 2, way / 4 % 2);
        pass_on_blocking(sizes[i]);
        replace(sizes[i]);
        truncate_to(sizes[i] + 1, sizes[i]);
        truncate_to(sizes[i] + 1, 0);
    }
    pass_on_blocking(5000003);

    MPI_Type_free(&every_other);
    MPI_Finalize();
}
