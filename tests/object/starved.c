// Runs a bit of every chapter while the library's allocation number argv[1] fails, for
// test_out_of_memory.py. A call that reports it is tried again; every result must be right.
#include "check.h"

#include <dlfcn.h>
#include <errno.h>

enum { WORDS = 20000, MANY = 200 };

static _Thread_local long allocations_left = -1;

// The sanitizer calls these before it is ready to check them.
#define ALLOCATOR(name, parameters, arguments)                                           \
    __attribute__((no_sanitize("address", "thread", "undefined"))) void *name parameters \
    {                                                                                    \
        static __typeof__(name) *next;                                                   \
        if (!next)                                                                       \
            next = dlsym(RTLD_NEXT, #name);                                              \
        if (allocations_left < 0 || allocations_left-- > 0)                              \
            return next arguments;                                                       \
        errno = ENOMEM;                                                                  \
        return NULL;                                                                     \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ALLOCATOR(malloc, (size_t bytes), (bytes))
ALLOCATOR(calloc, (size_t count, size_t bytes), (count, bytes))
ALLOCATOR(realloc, (void *old, size_t bytes), (old, bytes))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static bool was_refused(int code, int line)
{
    if (code != MPI_SUCCESS)
        check_equal(__FILE__, line, "the class", code, MPI_ERR_NO_MEM);
    return code != MPI_SUCCESS;
}

#define INSIST(call)                    \
    while (was_refused(call, __LINE__)) \
    puts("refused")

static int out[WORDS], in[WORDS];

static void check_words(int count, int stride)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[i], i * stride);
    memset(in, 0, sizeof in);
}

static MPI_Datatype make_every_other(void)
{
    static int places[MANY];
    MPI_Datatype inner, outer, copy;
    for (int i = 0; i < MANY; i++)
        places[i] = 2 * i;
    INSIST(MPI_Type_create_indexed_block(MANY, 1, places, MPI_INT, &inner));
    INSIST(MPI_Type_create_hvector(WORDS / 2 / MANY, 1, 8 * MANY, inner, &outer));
    INSIST(MPI_Type_commit(&outer));
    INSIST(MPI_Type_dup(outer, &copy));
    INSIST(MPI_Type_set_name(copy, "every other"));
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    return copy;
}

static MPI_Comm make_communicator(MPI_Info info)
{
    MPI_Comm split, cart, copy;
    MPI_Group all, one;
    int keyval, found, *value;
    INSIST(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &split));
    INSIST(MPI_Comm_group(split, &all));
    INSIST(MPI_Group_incl(all, 1, (int[]){0}, &one));
    INSIST(MPI_Cart_create(split, 1, (int[]){1}, (int[]){true}, false, &cart));
    INSIST(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, NULL, &keyval, NULL));
    INSIST(MPI_Comm_set_attr(cart, keyval, out));
    INSIST(MPI_Comm_dup_with_info(cart, info, &copy));
    CHECK(!MPI_Comm_get_attr(copy, keyval, &value, &found) && found && value == out);
    MPI_Comm_free_keyval(&keyval);
    MPI_Group_free(&all);
    MPI_Group_free(&one);
    MPI_Comm_free(&split);
    MPI_Comm_free(&cart);
    return copy;
}

static void send_messages(MPI_Comm comm, MPI_Datatype every_other)
{
    MPI_Request requests[MANY];
    for (int i = 0; i < MANY; i++)
        INSIST(MPI_Isend(&out[i], 1, MPI_INT, 0, i, comm, &requests[i]));
    for (int i = MANY - 1; i >= 0; i--)
        INSIST(MPI_Recv(&in[i], 1, MPI_INT, 0, i, comm, MPI_STATUS_IGNORE));
    INSIST(MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE));
    check_words(MANY, 1);
    INSIST(
        MPI_Sendrecv(out, 1, every_other, 0, 0, in, WORDS, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE));
    check_words(WORDS / 2, 2);
    INSIST(MPI_Iallreduce(out, in, WORDS, MPI_INT, MPI_SUM, comm, requests));
    INSIST(MPI_Wait(requests, MPI_STATUS_IGNORE));
    check_words(WORDS, 1);
    INSIST(MPI_Neighbor_allgather(out, 1, every_other, in, WORDS / 2, MPI_INT, comm));
    check_words(WORDS / 2, 2);
}

static void use_window(MPI_Comm comm, MPI_Datatype every_other)
{
    MPI_Win window;
    INSIST(MPI_Win_create(in, sizeof in, 4, MPI_INFO_NULL, comm, &window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    INSIST(MPI_Win_fence(0, window));
    INSIST(MPI_Accumulate(out, 1, every_other, 0, 0, WORDS / 2, MPI_INT, MPI_SUM, window));
    INSIST(MPI_Win_fence(0, window));
    INSIST(MPI_Win_free(&window));
    check_words(WORDS / 2, 2);
}

static void use_file(MPI_Comm comm, MPI_Datatype every_other)
{
    MPI_File file;
    INSIST(MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    INSIST(MPI_File_set_view(file, 0, MPI_INT, every_other, "native", MPI_INFO_NULL));
    INSIST(MPI_File_write_at_all(file, 0, out, 1, every_other, MPI_STATUS_IGNORE));
    INSIST(MPI_File_read_at(file, 0, in, WORDS / 2, MPI_INT, MPI_STATUS_IGNORE));
    INSIST(MPI_File_close(&file));
    check_words(WORDS / 2, 2);
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < WORDS; i++)
        out[i] = i;
    puts("started"); // and stdout has its buffer
    allocations_left = strtol(argv[1], NULL, 10);

    MPI_Info first, info;
    INSIST(MPI_Info_create(&first));
    INSIST(MPI_Info_set(first, "mpi_assert_no_any_tag", "true"));
    INSIST(MPI_Info_dup(first, &info));
    MPI_Datatype every_other = make_every_other();
    MPI_Comm comm = make_communicator(info);
    send_messages(comm, every_other);
    use_window(comm, every_other);
    use_file(comm, every_other);
    MPI_Comm_free(&comm);
    MPI_Type_free(&every_other);
    MPI_Info_free(&first);
    MPI_Info_free(&info);

    if (allocations_left >= 0)
        puts("none failed");
    allocations_left = -1;
    return MPI_Finalize();
}
