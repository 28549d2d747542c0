// The variables and events of dynamic processes.
// RUN: ranks=1 threads
#include "dynamic.h"
#include "watch.h"

enum { AS_PARENT, AS_CHILD };

static void test_spawn(const char *program, struct event_log *connected)
{
    struct variable spawned = watch_variable("ranks_spawned", COUNTER, MPI_COMM_NULL);
    struct variable made = watch_variable("connections_made", COUNTER, MPI_COMM_NULL);
    struct variable ended = watch_variable("disconnections", COUNTER, MPI_COMM_NULL);
    struct variable time = watch_variable("connection_time", TIMER, MPI_COMM_NULL);
    struct event_log *disconnected = watch_event("disconnected", MPI_COMM_NULL);
    const double start = MPI_Wtime();
    MPI_Comm children = spawn_as(program, "child", 2, MPI_COMM_SELF);
    CHECK(value_of(time) > 0 && value_of(time) < 2 * (MPI_Wtime() - start));
    CHECK_EQUAL(value_of(spawned), 2);
    CHECK_EQUAL(value_of(made), 1);
    CHECK_EQUAL(value_of(ended), 0);
    CHECK_EVENT(connected, 0, ANY_VALUE, AS_PARENT, 1, 2);
    MPI_Comm_disconnect(&children);
    CHECK_EQUAL(value_of(ended), 1);
    CHECK_EVENT(disconnected, 0, connected->elements[0][0]);
}

static void test_ports(void)
{
    struct variable ports = watch_variable("open_ports", LEVEL, MPI_COMM_NULL);
    struct variable names = watch_variable("published_names", LEVEL, MPI_COMM_NULL);
    struct variable most_ports = watch_variable("open_ports", HIGHWATERMARK, MPI_COMM_NULL);
    struct variable most_names = watch_variable("published_names", HIGHWATERMARK, MPI_COMM_NULL);
    struct variable lookups = watch_variable("name_lookups", COUNTER, MPI_COMM_NULL);
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(port, MPI_INFO_NULL, port);
    MPI_Lookup_name(port, MPI_INFO_NULL, found);
    CHECK(value_of(ports) == 1 && value_of(names) == 1 && value_of(lookups) == 1);
    MPI_Unpublish_name(port, MPI_INFO_NULL, port);
    MPI_Close_port(port);
    CHECK(value_of(ports) == 0 && value_of(names) == 0);
    CHECK(value_of(most_ports) == 1 && value_of(most_names) == 1);
}

int main(int argc, char **argv)
{
    struct event_log *connected = watch_event("connected", MPI_COMM_NULL);
    MPI_Init(&argc, &argv);
    if (argc > 1) {
        CHECK_EVENT(connected, 0, ANY_VALUE, AS_CHILD, 2, 1);
        MPI_Comm_disconnect((MPI_Comm[]){parent_comm()});
    } else {
        test_spawn(argv[0], connected);
        test_ports();
    }
    MPI_Finalize();
    return 0;
}
