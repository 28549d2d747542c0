// Info objects, error classes and error handlers; first from threads, before MPI has started.
// RUN: ranks=1 threads
#include "expect.h"

#include <pthread.h>

static void use_an_info(void)
{
    MPI_Info info = info_with("b", "old"), copy;
    MPI_Info_set(info, "a", "gone");
    MPI_Info_set(info, "c", " Text, as given ");
    MPI_Info_set(info, "b", "renewed");
    MPI_Info_delete(info, "a");
    MPI_Info_dup(info, &copy);
    MPI_Info_free(&info);
    char text[MPI_MAX_INFO_KEY];
    int number, found;
    MPI_Info_get_nkeys(copy, &number);
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(number == 2 && strcmp(text, "c") == 0 && info_says(copy, "c", " Text, as given "));
    number = 4;
    MPI_Info_get_string(copy, "b", &number, text, &found);
    CHECK(found && number == 8 && strcmp(text, "ren") == 0);
    MPI_Info_get(copy, "b", 4, text, &found);
    CHECK(strcmp(text, "rene") == 0);
    MPI_Info_get_valuelen(copy, "a", &number, &found);
    CHECK(!found);
    MPI_Info_free(&copy);
}

static void use_an_error_class(void)
{
    int class, code, number;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the solver diverged");
    MPI_Error_class(code, &number);
    CHECK(class > MPI_ERR_LASTCODE && number == class);
    MPI_Error_string(code, text, &number);
    CHECK(strcmp(text, "the solver diverged") == 0 && number == 19);
    MPI_Remove_error_string(code);
    MPI_Remove_error_code(code);
    MPI_Remove_error_class(class);
}

static void *work(void *unused)
{
    for (int round = 0; round < 2000; round++) {
        use_an_info();
        use_an_error_class();
    }
    return NULL;
}

static void bad_arguments(void)
{
    MPI_Info info = info_with("key", "value"), environment = MPI_INFO_ENV;
    char text[MPI_MAX_INFO_VAL + 1] = "";
    CHECK_FAILS(MPI_Info_delete(info, "other"), MPI_ERR_INFO_NOKEY, "\"other\"");
    CHECK_FAILS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG, "MPI_Info_get_nthkey: n is 1");
    memset(text, 'x', MPI_MAX_INFO_VAL);
    CHECK_FAILS(MPI_Info_set(info, text, ""), MPI_ERR_INFO_KEY, "1 to 255");
    CHECK_FAILS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE, "at most 1023");
    CHECK_FAILS(MPI_Info_free(&environment), MPI_ERR_INFO, "MPI_INFO_ENV");
    MPI_Info_free(&info);

    int class, code, *last, found;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    CHECK_EQUAL(*last, class);
    CHECK_FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG, "remove its error codes first");
    CHECK_FAILS(MPI_Add_error_code(code, &found), MPI_ERR_ARG, "errorclass is");
    CHECK_FAILS(MPI_Add_error_string(MPI_ERR_IO, ""), MPI_ERR_ARG, "that the program added");
    CHECK_FAILS(MPI_Error_class(-7, &class), MPI_ERR_ARG, "errorcode is -7");
    CHECK_FAILS(MPI_T_ERR_INVALID_NAME, MPI_T_ERR_INVALID_NAME, "no such name");
}

static MPI_Comm blamed;
static int seen_code;

static void remember(MPI_Comm *comm, int *code, ...)
{
    blamed = *comm;
    seen_code = *code;
}

static void handlers(void)
{
    MPI_Errhandler handler, same;
    MPI_Comm parent, child;
    MPI_Comm_create_errhandler(remember, &handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);
    MPI_Comm_get_errhandler(child, &same);
    CHECK(same == handler);
    MPI_Errhandler_free(&same);

    CHECK_FAILS(MPI_Send(NULL, 0, MPI_INT, 5, 0, child), MPI_ERR_RANK, "MPI_Send: dest is 5");
    CHECK(blamed == child && seen_code == MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    CHECK_EQUAL(seen_code, MPI_ERR_IO);

    // Once MPI_COMM_SELF has a handler, errors that belong to no object go there.
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    CHECK_FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL");
    CHECK(blamed == MPI_COMM_SELF && seen_code == MPI_ERR_COMM);
    MPI_Comm_free(&child);
}

int main(int argc, char **argv)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    MPI_Info info;
    MPI_Info_create_env(3, (char *[]){"solver", "-n", "4", NULL}, &info);
    CHECK(info_says(info, "command", "solver") && info_says(info, "argv", "-n 4"));
    MPI_Info_free(&info);

    MPI_Init(&argc, &argv);
    CHECK(info_says(MPI_INFO_ENV, "command", argv[0]) && info_says(MPI_INFO_ENV, "maxprocs", "1"));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    bad_arguments();
    handlers();
    MPI_Finalize();
}
