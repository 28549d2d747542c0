// Each misuse of a window gives its class and a message that helps, and leaves the window usable.
// RUN: ranks=2
// RUN: ranks=2 threads LUCID_TRANSPORT=net
#include "window.h"

#define REFUSED(call, class, words) check_refusal(__LINE__, call, class, words)

static int handler_calls;

static void check_refusal(int line, int code, int expected, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int class, length;
    MPI_Error_class(code, &class);
    MPI_Error_string(code, text, &length);
    check_equal(__FILE__, line, text, class, expected);
    check_equal(__FILE__, line, text, strstr(text, words) != NULL, true);
    CHECK_EQUAL(handler_calls--, 1);
}

static void count_error(MPI_Win *win, int *code, ...)
{
    int class;
    MPI_Error_class(*code, &class);
    CHECK(*win != MPI_WIN_NULL && class != MPI_SUCCESS);
    handler_calls++;
}

static void do_nothing(void *in, void *inout, int *count, MPI_Datatype *type)
{
}

static void misuse_epochs(MPI_Win win, MPI_Aint start)
{
    int word = 0, flag;
    MPI_Group all;
    MPI_Win_get_group(win, &all);
    REFUSED(MPI_Put(&word, 1, MPI_INT, 1, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC,
            "no access epoch");
    REFUSED(MPI_Win_unlock(1, win), MPI_ERR_RMA_SYNC, "rank is 1");
    REFUSED(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC, "MPI_Win_lock_all first");
    REFUSED(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC, "no passive-target epoch");
    REFUSED(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "MPI_Win_start first");
    REFUSED(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC, "MPI_Win_post first");
    REFUSED(MPI_Win_lock(7, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type is 7");
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win), MPI_ERR_RANK, "from 0 to 1");
    REFUSED(MPI_Win_fence(1, win), MPI_ERR_ASSERT, "assert is 1");

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC, "already");
    REFUSED(MPI_Get(&word, 1, MPI_INT, 1, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "not locked");
    REFUSED(MPI_Win_flush(1, win), MPI_ERR_RMA_SYNC, "not locked");
    REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_unlock");
    REFUSED(MPI_Win_start(all, 0, win), MPI_ERR_RMA_SYNC, "MPI_Win_unlock");
    REFUSED(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "MPI_Win_unlock");
    MPI_Win_unlock(0, win);

    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    REFUSED(MPI_Win_post(all, 0, win), MPI_ERR_RMA_SYNC, "already");
    REFUSED(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC, "MPI_Win_wait");
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    REFUSED(MPI_Get(&word, 1, MPI_INT, 1, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC,
            "not in the group");
    MPI_Win_complete(win);
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    MPI_Get(&word, 1, MPI_INT, 1, start, 1, MPI_INT, win);
    REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "another MPI_Win_fence");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Group_free(&all);
}

// Their sizes in bytes would wrap around to 0, and to a negative number.
static void refuse_wrapping_counts(MPI_Win win, MPI_Aint start)
{
    int word = 0, old;
    for (MPI_Count huge = (MPI_Count)1 << 62; huge >= (MPI_Count)1 << 61; huge /= 2) {
        const MPI_Count counts[] = {huge, 1, 1, huge, 1};
        for (const MPI_Count *count = counts; count < counts + 3; count++) {
            REFUSED(MPI_Get_accumulate_c(&word, count[0], MPI_INT, &old, count[1], MPI_INT, 1,
                                         start, count[2], MPI_INT, MPI_SUM, win),
                    MPI_ERR_COUNT, "2^63");
            if (count[1] == huge)
                continue;
            REFUSED(MPI_Put_c(&word, count[0], MPI_INT, 1, start, count[2], MPI_INT, win),
                    MPI_ERR_COUNT, "2^63");
            REFUSED(MPI_Get_c(&word, count[0], MPI_INT, 1, start, count[2], MPI_INT, win),
                    MPI_ERR_COUNT, "2^63");
            REFUSED(MPI_Accumulate_c(&word, count[0], MPI_INT, 1, start, count[2], MPI_INT, MPI_SUM,
                                     win),
                    MPI_ERR_COUNT, "2^63");
        }
    }
}

static void misuse_accesses(MPI_Win win, MPI_Aint start, bool dynamic)
{
    int words[4] = {0};
    float real = 0;
    MPI_Datatype backwards, mixed;
    MPI_Op own_op;
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&backwards);
    MPI_Type_commit(&mixed);
    MPI_Op_create(do_nothing, true, &own_op);

    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(words, 1, MPI_INT, 1, start + 13, 1, MPI_INT, win), MPI_ERR_RMA_RANGE,
            dynamic ? "not attached" : "bytes 13 to 16; rank 1's window has 16 bytes");
    REFUSED(MPI_Get(words, 2, MPI_INT, 1, start, 1, backwards, win), MPI_ERR_RMA_RANGE, "reaches");
    REFUSED(MPI_Get(words, 1, MPI_INT, 1, INTPTR_MAX, 1, MPI_INT, win), MPI_ERR_RMA_RANGE,
            "any memory");
    REFUSED(MPI_Get(words, 1, MPI_INT, 1, -4, 1, MPI_INT, win),
            dynamic ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP, "target_disp");
    REFUSED(MPI_Put(words, 2, MPI_INT, 1, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "room for 4");
    REFUSED(MPI_Get(words, 1, MPI_INT, 1, start, 2, MPI_INT, win), MPI_ERR_TRUNCATE,
            "give 8 bytes");
    refuse_wrapping_counts(win, start);
    REFUSED(MPI_Accumulate(words, 1, MPI_INT, 1, start, 1, MPI_INT, own_op, win), MPI_ERR_OP,
            "predefined");
    REFUSED(MPI_Accumulate(&real, 1, MPI_FLOAT, 1, start, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP,
            "not defined");
    REFUSED(MPI_Accumulate(&real, 1, MPI_FLOAT, 1, start, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE,
            "the same");
    REFUSED(MPI_Accumulate(words, 1, mixed, 1, start, 1, mixed, MPI_SUM, win), MPI_ERR_TYPE,
            "mixes");
    REFUSED(MPI_Fetch_and_op(&words[1], &words[3], backwards, 1, start + 4, MPI_SUM, win),
            MPI_ERR_TYPE, "derived");
    REFUSED(MPI_Compare_and_swap(&real, &real, words, MPI_FLOAT, 1, start, win), MPI_ERR_TYPE,
            "integer");
    MPI_Win_unlock_all(win);

    MPI_Type_free(&backwards);
    MPI_Type_free(&mixed);
    MPI_Op_free(&own_op);
}

static void misuse_regions(MPI_Win win, char *memory, bool dynamic)
{
    if (!dynamic) {
        REFUSED(MPI_Win_attach(win, memory, 4), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");
        return;
    }
    MPI_Aint bytes;
    int unit;
    REFUSED(MPI_Win_attach(win, memory + 8, 4), MPI_ERR_RMA_ATTACH, "overlap");
    REFUSED(MPI_Win_detach(win, memory + 8), MPI_ERR_RMA_ATTACH, "MPI_Win_attach");
    REFUSED(MPI_Win_shared_query(win, 0, &bytes, &unit, &memory), MPI_ERR_RMA_FLAVOR, "dynamic");
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(count_error, &handler);
    for (int i = 0; i < FLAVORS; i++) {
        const bool dynamic = flavors[i] == MPI_WIN_FLAVOR_DYNAMIC;
        struct window window = window_open(flavors[i], 16);
        MPI_Win_set_errhandler(window.win, handler);
        misuse_epochs(window.win, window.starts[1]);
        misuse_accesses(window.win, window.starts[1], dynamic);
        misuse_regions(window.win, window.memory, dynamic);
        MPI_Win_fence(0, window.win);
        CHECK(memcmp(window.memory, (char[16]){0}, 16) == 0);
        window_close(&window);
        CHECK_EQUAL(handler_calls, 0);
    }
    MPI_Errhandler_free(&handler);
    MPI_Finalize();
}
