// The MPI_T variables and events of files. They also show that small runs are coalesced.
#include "files.h"
#include "watch.h"

enum { COUNT = 4096, BYTES = COUNT * sizeof(int) };

int main(void)
{
    static int data[COUNT];
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    struct variable files = watch_variable("files_open", LEVEL, world),
                    most_files = watch_variable("files_open", HIGHWATERMARK, world),
                    bytes_read = watch_variable("file_bytes_read", AGGREGATE, world),
                    bytes_written = watch_variable("file_bytes_written", AGGREGATE, world),
                    reads = watch_variable("file_system_reads", COUNTER, world),
                    writes = watch_variable("file_system_writes", COUNTER, world),
                    read_time = watch_variable("file_read_time", TIMER, world),
                    write_time = watch_variable("file_write_time", TIMER, world),
                    exchanges = watch_variable("file_exchanges", COUNTER, world);
    struct event_log *opened = watch_event("file_opened", world),
                     *accessed = watch_event("file_accessed", world),
                     *closed = watch_event("file_closed", world);
    CHECK_OK(write_setting("file_buffer", world, BYTES));
    CHECK_OK(write_setting("file_strided_writes", world, 1));

    MPI_File file = open_scratch(fresh_path());
    CHECK_EQUAL(value_of(files), 1);
    CHECK_EVENT(opened, 0, ANY_VALUE, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE);
    const int64_t number = opened->elements[0][0];
    set_hint(file, "cb_nodes", "2");
    interleave(file, 1, "native");

    // Each rank is the aggregator of one file domain.
    MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(writes), 1);
    CHECK_EQUAL(value_of(reads), 0);
    CHECK(value_of(write_time) > 0 && value_of(read_time) == 0);
    CHECK_EVENT(accessed, 0, number, true, true, 0, BYTES);
    MPI_File_read_at_all(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(reads), 1);
    CHECK_EQUAL(value_of(exchanges), 2);
    CHECK(value_of(read_time) > 0);

    // An independent read covers both domains.
    MPI_File_read_at(file, 1, data, COUNT - 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(reads), 3);
    CHECK_EVENT(accessed, 2, number, false, false, 1, BYTES - sizeof(int));
    MPI_File_write_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(writes), 3);

    // Blocks that are not interleaved need no two-phase I/O.
    interleave(file, COUNT, "native");
    MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(exchanges), 2);
    CHECK_EQUAL(value_of(bytes_written), 3 * BYTES);
    CHECK_EQUAL(value_of(bytes_read), 2 * BYTES - sizeof(int));

    MPI_File_close(&file);
    CHECK(value_of(files) == 0 && value_of(most_files) == 1);
    CHECK_EVENT(closed, 0, number);
    MPI_T_finalize();
    MPI_Finalize();
}
