// The variables that count live objects, and the events of communicators.
// RUN: ranks=1,2
#include "self.h"

#define WORLD MPI_COMM_WORLD

static void test_communicators(void)
{
    const struct variable live = watch_variable("communicators", LEVEL, WORLD),
                          most = watch_variable("communicators", HIGHWATERMARK, WORLD);
    struct event_log *made = watch_event("communicator_made", WORLD),
                     *freed = watch_event("communicator_freed", WORLD);
    const double before = value_of(live);
    MPI_Comm comms[2];
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_dup(WORLD, &comms[1]);
    int64_t id = id_of(comms[1]), roots = id;
    MPI_Bcast(&roots, 1, MPI_INT64_T, 0, WORLD);
    CHECK(id == roots && id != id_of(comms[0]) && made->count == 2);
    CHECK_EVENT(made, 1, id, rank_in(WORLD), size_of(WORLD), 0, 0);
    MPI_Comm_free(&comms[1]);
    CHECK_EVENT(freed, 0, id);
    CHECK(value_of(live) == before + 1 && value_of(most) == before + 2);
    MPI_Comm_free(&comms[0]);
}

#define CHECK_COUNTED(watched, make, free)              \
    do {                                                \
        const struct variable live = watched;           \
        const double before = value_of(live);           \
        CHECK(!(make) && value_of(live) == before + 1); \
        CHECK(!(free) && value_of(live) == before);     \
    } while (0)

static void reduce(void *in, void *inout, int *count, MPI_Datatype *type)
{
}

static void handle(MPI_Comm *comm, int *code, ...)
{
}

static void test_other_objects(void)
{
    MPI_Group world, group;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Info info;
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Request request;
    MPI_Comm_group(WORLD, &world);
    CHECK_COUNTED(watch_variable("groups", LEVEL, WORLD),
                  MPI_Group_incl(world, 1, &(int){0}, &group), MPI_Group_free(&group));
    CHECK_COUNTED(watch_variable("datatypes", LEVEL, WORLD), MPI_Type_contiguous(2, MPI_INT, &type),
                  MPI_Type_free(&type));
    CHECK_COUNTED(watch_variable("operations", LEVEL, WORLD), MPI_Op_create(reduce, 1, &op),
                  MPI_Op_free(&op));
    CHECK_COUNTED(watch_variable("info_objects", LEVEL, WORLD), MPI_Info_create(&info),
                  MPI_Info_free(&info));
    CHECK_COUNTED(watch_variable("error_handlers", LEVEL, WORLD),
                  MPI_Comm_create_errhandler(handle, &handler), MPI_Errhandler_free(&handler));
    CHECK_COUNTED(watch_variable("sessions", LEVEL, WORLD),
                  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session),
                  MPI_Session_finalize(&session));
    CHECK_COUNTED(watch_variable("requests", LEVEL, WORLD),
                  MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, WORLD, &request),
                  MPI_Request_free(&request));
    CHECK_EQUAL(value_of(watch_variable("requests", LEVEL, WORLD)), 0);
    MPI_Group_free(&world);
}

// Pools grow by chunks that double, from 16 objects.
static void test_memory(void)
{
    const struct variable memory = watch_variable("object_memory", SIZE, WORLD);
    MPI_Op ops[16 + 32 + 64];
    double sizes[16 + 32 + 64];
    for (int i = 0; i < 16 + 32 + 64; i++) {
        MPI_Op_create(reduce, 1, &ops[i]);
        sizes[i] = value_of(memory);
    }
    CHECK(sizes[15] == sizes[0] && sizes[16] > sizes[15]);
    CHECK_EQUAL(sizes[48] - sizes[47], 2 * (sizes[16] - sizes[15]));
    for (int i = 0; i < 16 + 32 + 64; i++)
        MPI_Op_free(&ops[i]);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    test_communicators();
    test_other_objects();
    test_memory();
    MPI_T_finalize();
    MPI_Finalize();
}
