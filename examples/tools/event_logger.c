// Logs every event of every type, with the names of its elements, around one message.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

static MPI_Count start, ticks_per_second;

static void log_event(MPI_T_event_instance event, MPI_T_event_registration registration,
                      MPI_T_cb_safety safety, void *index)
{
    char name[64];
    int count = 0;
    MPI_T_enum elements;
    MPI_Count time;
    MPI_T_event_get_info((int)(intptr_t)index, name, &(int){sizeof name}, NULL, NULL, NULL, &count,
                         &elements, NULL, NULL, NULL, NULL);
    MPI_T_event_get_timestamp(event, &time);
    printf("%9.1f us %s", 1e6 * (double)(time - start) / (double)ticks_per_second, name);
    for (int i = 0, place; i < count; i++) {
        int64_t value; // as all of Lucid's elements are
        MPI_T_event_read(event, i, &value);
        MPI_T_enum_get_item(elements, i, &place, name, &(int){sizeof name});
        printf(" %s=%lld", name, (long long)value);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    int provided, types, rank, word = 0;
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, &ticks_per_second, NULL, NULL);
    MPI_T_source_get_timestamp(0, &start);
    MPI_T_event_get_num(&types);
    for (intptr_t index = 0; index < types; index++) {
        MPI_T_event_registration registration;
        MPI_T_event_handle_alloc((int)index, &comm, MPI_INFO_NULL, &registration);
        MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_MPI_RESTRICTED, MPI_INFO_NULL,
                                      (void *)index, log_event);
    }
    MPI_Comm_rank(comm, &rank);
    MPI_Sendrecv(&rank, 1, MPI_INT, rank, 7, &word, 1, MPI_INT, rank, 7, comm, MPI_STATUS_IGNORE);
    MPI_T_finalize();
    MPI_Finalize();
}
