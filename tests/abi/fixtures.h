// The start of the program that test_bad_arguments.py writes: a valid object of each kind, and a
// way to get a stale one. Rank 0 makes the calls; rank 1 is only the remote group of `intercomm`.
#pragma once

#include "check.h"

static uint64_t data_words[1024], room_words[1024];
static void *const data = data_words, *const room = room_words;
static char long_text[5000], port[MPI_MAX_PORT_NAME], t_pvar_name[256];
static int comm_keyval, type_keyval, win_keyval, error_class, error_code, t_pvar_class;
static MPI_Comm comm, intercomm, cart, graph, dist_graph;
static MPI_Datatype uncommitted;
static MPI_File file;
static MPI_Group group, remote_group;
static MPI_Info info;
static MPI_Message message;
static MPI_Op own_op;
static MPI_Request request, partitioned_send, partitioned_receive;
static MPI_Session session;
static MPI_Win win, dynamic_win;
static MPI_T_enum t_enum;
static MPI_T_cvar_handle t_cvar;
static MPI_T_pvar_session t_session;
static MPI_T_pvar_handle t_pvar;
static MPI_T_event_registration t_registration;
static MPI_T_event_instance t_instance;

static void try_all(void);
static void try_all_in_event(void);

#define STALE(name, type, make, release) \
    static type stale_##name(void)       \
    {                                    \
        type handle;                     \
        CHECK_EQUAL(make, MPI_SUCCESS);  \
        type copy = handle;              \
        CHECK_EQUAL(release, 0);         \
        return copy;                     \
    }

static int open_file(MPI_File *opened)
{
    return MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, opened);
}

static int make_message(MPI_Message *made)
{
    MPI_Send(NULL, 0, MPI_INT, 0, 1, comm);
    return MPI_Mprobe(0, 1, comm, made, MPI_STATUS_IGNORE);
}

// Picks the first variable that can be written and started, so that only the bad argument fails.
static int make_pvar(MPI_T_pvar_handle *made)
{
    for (int index = 0, fixed, continuous;; index++) {
        CHECK(!MPI_T_pvar_get_info(index, t_pvar_name, &(int){sizeof t_pvar_name}, NULL,
                                   &t_pvar_class, NULL, NULL, NULL, NULL, NULL, &fixed, &continuous,
                                   NULL));
        if (!fixed && !continuous)
            return MPI_T_pvar_handle_alloc(t_session, index, &comm, made, &(int){0});
    }
}

static int make_registration(MPI_T_event_registration *made)
{
    int index;
    CHECK(!MPI_T_event_get_index("lucid_message_matched", &index));
    return MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, made);
}

STALE(comm, MPI_Comm, MPI_Comm_dup(comm, &handle), MPI_Comm_free(&handle))
STALE(type, MPI_Datatype, MPI_Type_dup(MPI_INT, &handle), MPI_Type_free(&handle))
STALE(errhandler, MPI_Errhandler, MPI_Comm_create_errhandler((void *)abort, &handle),
      MPI_Errhandler_free(&handle))
STALE(file, MPI_File, open_file(&handle), MPI_File_close(&handle))
STALE(group, MPI_Group, MPI_Group_union(group, remote_group, &handle), MPI_Group_free(&handle))
STALE(info, MPI_Info, MPI_Info_create(&handle), MPI_Info_free(&handle))
STALE(message, MPI_Message, make_message(&handle),
      MPI_Mrecv(NULL, 0, MPI_INT, &handle, MPI_STATUS_IGNORE))
STALE(op, MPI_Op, MPI_Op_create((void *)abort, 1, &handle), MPI_Op_free(&handle))
STALE(request, MPI_Request, MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, comm, &handle),
      MPI_Request_free(&handle))
STALE(session, MPI_Session, MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &handle),
      MPI_Session_finalize(&handle))
STALE(win, MPI_Win, MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle), MPI_Win_free(&handle))
STALE(keyval, int, MPI_Comm_create_keyval(NULL, NULL, &handle, NULL), MPI_Comm_free_keyval(&handle))
STALE(cvar, MPI_T_cvar_handle, MPI_T_cvar_handle_alloc(0, NULL, &handle, &(int){0}),
      MPI_T_cvar_handle_free(&handle))
STALE(pvar, MPI_T_pvar_handle, make_pvar(&handle), MPI_T_pvar_handle_free(t_session, &handle))
STALE(pvar_session, MPI_T_pvar_session, MPI_T_pvar_session_create(&handle),
      MPI_T_pvar_session_free(&handle))
STALE(registration, MPI_T_event_registration, make_registration(&handle),
      MPI_T_event_handle_free(handle, NULL, NULL))

static void make_communicators(void)
{
    const int zero[] = {0}, one[] = {1};
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Comm_remote_group(intercomm, &remote_group);
    MPI_Cart_create(comm, 1, one, one, false, &cart);
    MPI_Graph_create(comm, 1, one, zero, false, &graph);
    MPI_Dist_graph_create_adjacent(comm, 1, zero, one, 1, zero, one, MPI_INFO_NULL, false,
                                   &dist_graph);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Open_port(MPI_INFO_NULL, port);
}

static void make_objects(void)
{
    memset(long_text, 'x', sizeof long_text - 1);
    MPI_Comm_create_keyval(NULL, NULL, &comm_keyval, NULL);
    MPI_Type_create_keyval(NULL, NULL, &type_keyval, NULL);
    MPI_Win_create_keyval(NULL, NULL, &win_keyval, NULL);
    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &error_code);
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "value");
    MPI_Op_create((void *)abort, 1, &own_op);
    CHECK(!open_file(&file) && !make_message(&message));
    MPI_Recv_init(room, 1, MPI_INT, 0, 2, comm, &request);
    MPI_Psend_init(data, 2, 1, MPI_INT, 0, 3, comm, MPI_INFO_NULL, &partitioned_send);
    MPI_Precv_init(room, 2, 1, MPI_INT, 0, 3, comm, MPI_INFO_NULL, &partitioned_receive);
    MPI_Startall(2, (MPI_Request[]){partitioned_send, partitioned_receive});
    MPI_Win_allocate_shared(64, 1, MPI_INFO_NULL, comm, &(void *){0}, &win);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &dynamic_win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_set_errhandler(dynamic_win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
}

static void on_event(MPI_T_event_instance instance, MPI_T_event_registration registration,
                     MPI_T_cb_safety safety, void *unused)
{
    if (t_instance)
        return;
    t_instance = instance;
    try_all_in_event();
}

static void make_tool_handles(void)
{
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(&t_session);
    CHECK(!make_pvar(&t_pvar) && !make_registration(&t_registration));
    CHECK(!MPI_T_cvar_handle_alloc(0, NULL, &t_cvar, &(int){0}));
    for (int i = 0; !t_enum; i++)
        CHECK(!MPI_T_cvar_get_info(i, NULL, NULL, NULL, NULL, &t_enum, NULL, NULL, NULL, NULL));
    MPI_T_event_register_callback(t_registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL,
                                  on_event);
}

// Prints what each of a function's cases returned.
static void try(const char *name, int (*call)(int which), int cases)
{
    for (int which = 0; which < cases; which++) {
        printf("%s\t%d\t", name, which);
        fflush(stdout);
        char text[MPI_MAX_ERROR_STRING] = "";
        const int code = call(which);
        MPI_Error_string(code, text, &(int){0});
        printf("%d\t%.200s\n", code, text);
    }
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &intercomm);
    if (rank == 0) {
        make_communicators();
        make_objects();
        make_tool_handles();
        try_all();
        // After all that, the objects still work.
        CHECK(!MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE));
        CHECK(!MPI_Pready_range(0, 1, partitioned_send));
        CHECK(!MPI_Waitall(2, (MPI_Request[]){partitioned_send, partitioned_receive},
                           MPI_STATUSES_IGNORE));
        CHECK(!MPI_Win_unlock_all(win) && !MPI_Win_free(&win) && !MPI_Win_free(&dynamic_win));
        CHECK(!MPI_File_close(&file) && !MPI_Close_port(port) && !MPI_Session_finalize(&session));
    }
    return MPI_Finalize();
}
