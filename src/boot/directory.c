// Publishes and looks up network addresses, through mpiexec or another launcher's key-value store.
#include "boot/directory.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/control_socket.h"
#include "boot/foreign.h"
#include "common/local_socket.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define ADDRESS_KEY "lucid-address"

static int connection = -1;

const char *directory_publish(const struct boot_address *record)
{
    if (foreign_launcher)
        return foreign_launcher->put(ADDRESS_KEY, record, sizeof *record) &&
                       foreign_launcher->fence()
                   ? NULL
                   : "the launcher did not take this rank's network address";
    connection = launcher_ask((struct boot_request){.kind = BOOT_DIRECTORY}, -1);
    if (connection >= 0 && local_send(connection, record, sizeof *record, -1))
        return NULL;
    directory_withdraw();
    return "cannot give mpiexec this rank's network address; see ulimit -n";
}

void directory_withdraw(void)
{
    if (connection >= 0)
        close(connection);
    connection = -1;
}

bool directory_has_room(void)
{
    return foreign_launcher ||
           poll(&(struct pollfd){.fd = connection, .events = POLLOUT}, 1, 0) == 1;
}

static _Noreturn void report_loss(void)
{
    fatal(1, "lost mpiexec while looking for another rank: %s", strerror(errno));
}

static void ask_foreign_launcher(struct boot_address *record)
{
    const int rank = record->rank;
    if (!foreign_launcher->get(rank, ADDRESS_KEY, record, sizeof *record) || record->rank != rank ||
        record->job_id != boot.job_id)
        fatal(1,
              "the launcher did not give the network address of rank %d; it gives none after "
              "MPI_Finalize",
              rank);
}

bool directory_ask(struct boot_address *record)
{
    if (foreign_launcher) {
        ask_foreign_launcher(record);
        return true;
    }
    if (!local_send(connection, record, sizeof *record, -1))
        report_loss();
    return false;
}

bool directory_next_answer(struct boot_address *record)
{
    if (connection < 0 || !local_ready(connection))
        return false;
    if (!local_receive(connection, record, sizeof *record, NULL))
        report_loss();
    return true;
}

int directory_descriptor(void)
{
    return connection;
}
