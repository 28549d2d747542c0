// Every order of starting and ending MPI_T, the world and a session, each in a process of its own.
// After every step a nested use of MPI_T reads all variables, and leaves its handles open.
// RUN: ranks=1
#include "watch.h"

#include <sys/wait.h>
#include <unistd.h>

enum part { TOOL, WORLD, SESSION, PARTS };
enum { STEPS = 2 * PARTS, MOST_HANDLES = 4096 };

static bool is_on[PARTS];
static MPI_Session session;
static MPI_Comm session_comm;
static MPI_T_pvar_session handle_sessions[MOST_HANDLES];
static MPI_T_pvar_handle handles[MOST_HANDLES];
static int handle_count;

static void watch_everything(MPI_Comm comm)
{
    int count;
    MPI_T_pvar_session own;
    CHECK(!MPI_T_pvar_get_num(&count) && !MPI_T_pvar_session_create(&own));
    for (int i = 0, bind; i < count; i++) {
        MPI_T_pvar_get_info(i, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &bind, NULL, NULL,
                            NULL);
        const int error = MPI_T_pvar_handle_alloc(own, i, &comm, &handles[handle_count], &(int){0});
        CHECK_EQUAL(error, bind == MPI_T_BIND_NO_OBJECT || is_on[WORLD] || is_on[SESSION]
                               ? 0
                               : MPI_T_ERR_INVALID);
        handle_sessions[handle_count] = own;
        handle_count += !error;
        CHECK(handle_count < MOST_HANDLES);
    }
    CHECK_OK(MPI_T_pvar_start(own, MPI_T_PVAR_ALL_HANDLES));
}

static void use_everything(void)
{
    const bool has_comm = is_on[WORLD] || is_on[SESSION];
    MPI_Comm comm = is_on[SESSION] ? session_comm : MPI_COMM_WORLD;
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}));
    watch_everything(comm);
    watch_event("communicator_freed", comm);
    if (has_comm) {
        struct event_log *unexpected = watch_event("message_unexpected", comm);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
        MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(unexpected->count, 1);
    }
    double values[WATCH_VALUES];
    for (int i = 0; i < handle_count; i++)
        CHECK_OK(MPI_T_pvar_read(handle_sessions[i], handles[i], values));
    CHECK_OK(MPI_T_finalize());
    CHECK_EQUAL(MPI_T_pvar_get_num(&(int){0}), is_on[TOOL] ? 0 : MPI_T_ERR_NOT_INITIALIZED);
}

static void open_session(void)
{
    MPI_Group group;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session_comm);
    MPI_Group_free(&group);
}

static void toggle(enum part part)
{
    is_on[part] = !is_on[part];
    if (!is_on[TOOL] || part == TOOL)
        handle_count = 0;
    if (part == TOOL)
        CHECK_OK(is_on[part] ? MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}) : MPI_T_finalize());
    else if (part == WORLD)
        CHECK_OK(is_on[part] ? MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0})
                             : MPI_Finalize());
    else if (is_on[part])
        open_session();
    else
        CHECK(!MPI_Comm_free(&session_comm) && !MPI_Session_finalize(&session));
    use_everything();
}

// Each digit of the number says which part takes a step. False if that order is invalid.
static bool run_order(int number)
{
    enum part order[STEPS];
    int uses[PARTS] = {0};
    for (int step = 0; step < STEPS; step++, number /= PARTS)
        if (++uses[order[step] = number % PARTS] > 2)
            return false;
    const pid_t child = fork();
    if (child == 0) {
        for (int step = 0; step < STEPS; step++)
            toggle(order[step]);
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return true;
}

int main(void)
{
    unsetenv("LUCID_JOB"); // so that each child is a job of its own
    CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}) && !MPI_T_finalize());
    int orders = 0;
    for (int number = 0; number < 729; number++)
        orders += run_order(number);
    CHECK_EQUAL(orders, 90);
}
