// Ports, published names and MPI_Comm_join, among the ranks of one job.
// RUN: ranks=2,5 threads LUCID_CONNECT_TIMEOUT=10ms
#include "dynamic.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

static int rank;
static MPI_Info patient;

static void open_and_share(char port[MPI_MAX_PORT_NAME])
{
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Bcast(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, MPI_COMM_WORLD);
}

static void test_halves(const char *port)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    const int root = size_of(half) - 1;
    char typed[MPI_MAX_PORT_NAME + 4];
    snprintf(typed, sizeof typed, " %s\r\n", port);
    if (rank % 2 == 0)
        MPI_Comm_accept(rank == 0 ? port : NULL, MPI_INFO_NULL, root, half, &inter);
    else
        MPI_Comm_connect(rank == 1 ? typed : NULL, patient, root, half, &inter);
    CHECK_EQUAL(remote_size_of(inter), size_of(MPI_COMM_WORLD) - size_of(half));
    exercise_and_disconnect(inter);
    MPI_Comm_free(&half);
}

// All clients connect at once. The server must make progress while it waits, or the first send
// hangs.
static void test_queue_of_clients(const char *port)
{
    MPI_Comm inter;
    if (rank > 0) {
        if (rank == 1)
            MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Comm_connect(port, patient, 0, MPI_COMM_SELF, &inter);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, inter);
        MPI_Comm_disconnect(&inter);
        return;
    }
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    int served = 1;
    for (int i = 1, client; i < size_of(MPI_COMM_WORLD); i++) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
        MPI_Recv(&client, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&inter);
        served |= 1 << client;
    }
    CHECK_EQUAL(served, (1 << size_of(MPI_COMM_WORLD)) - 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void check_no_connection(const char *port)
{
    MPI_Comm inter;
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
}

static void test_bad_port(const char *port)
{
    MPI_Comm inter;
    check_no_connection(port);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
}

static void test_names(const char *port)
{
    char service[64], found[MPI_MAX_PORT_NAME];
    snprintf(service, sizeof service, "a service/at %.40s", port);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_CLASS(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_SUCCESS);
    CHECK(strcmp(found, port) == 0);
    CHECK_CLASS(MPI_Publish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Unpublish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        CHECK_CLASS(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
}

// Loopback, unless ranks 0 and 1 are on different hosts.
static struct in_addr own_address(void)
{
    char own[MPI_MAX_PROCESSOR_NAME] = "", other[sizeof own];
    MPI_Get_processor_name(own, &(int){0});
    MPI_Sendrecv(own, sizeof own, MPI_CHAR, !rank, 0, other, sizeof own, MPI_CHAR, !rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(own, other) == 0)
        return (struct in_addr){htonl(INADDR_LOOPBACK)};
    const struct hostent *host = gethostbyname(own);
    CHECK(host);
    return *(struct in_addr *)host->h_addr;
}

// Between ranks 0 and 1.
static int open_stream(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = own_address()};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (rank == 1) {
        MPI_Recv(&address, sizeof address, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(connect(fd, any, size) == 0);
        return fd;
    }
    CHECK(bind(fd, any, size) == 0 && listen(fd, 1) == 0 && getsockname(fd, any, &size) == 0);
    MPI_Send(&address, sizeof address, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    const int stream = accept(fd, NULL, NULL);
    close(fd);
    return stream;
}

static void test_join(void)
{
    const int stream = open_stream();
    MPI_Comm inter;
    CHECK_CLASS(MPI_Comm_join(stream, &inter), MPI_SUCCESS);
    char byte = 'x'; // the stream is left as it was found
    CHECK(write(stream, &byte, 1) == 1 && read(stream, &byte, 1) == 1 && byte == 'x');
    exercise_and_disconnect(inter);
    if (rank == 1)
        CHECK_CLASS(MPI_Comm_join(stream, &inter), MPI_ERR_OTHER); // its partner hangs up
    close(stream);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    patient = info_with("timeout", "100");
    char port[MPI_MAX_PORT_NAME] = "";
    open_and_share(port);
    test_halves(port);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check_no_connection(port); // times out; the next accept must skip this stale attempt
    test_queue_of_clients(port);
    test_names(port);
    if (rank == 0)
        MPI_Close_port(port);
    MPI_Barrier(MPI_COMM_WORLD);
    test_bad_port(port);
    test_bad_port("nonsense");
    if (rank < 2)
        test_join();
    MPI_Info_free(&patient);
    MPI_Finalize();
    return 0;
}
