// Where processes are on the network: our launcher knows it, or another one's store of values.
#include "boot/directory.h"

#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/lifeline.h"
#include "boot/other.h"
#include "common/local_socket.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define CARD_KEY "lucid-card"

static int line = -1;

const char *directory_publish(const struct boot_card *card)
{
    if (other_launcher)
        return other_launcher->put(CARD_KEY, card, sizeof *card) && other_launcher->fence()
                   ? NULL
                   : "the launcher did not take this rank's network address";
    line = launcher_ask((struct boot_request){.kind = BOOT_DIRECTORY}, -1);
    if (line >= 0 && local_send(line, card, sizeof *card, -1))
        return NULL;
    directory_withdraw();
    return "cannot give mpiexec this rank's network address; see ulimit -n";
}

void directory_withdraw(void)
{
    if (line >= 0)
        close(line);
    line = -1;
}

bool directory_has_room(void)
{
    return other_launcher || poll(&(struct pollfd){.fd = line, .events = POLLOUT}, 1, 0) == 1;
}

static _Noreturn void report_loss(void)
{
    fatal(1, "lost mpiexec while looking for another rank: %s", strerror(errno));
}

static void ask_other_launcher(struct boot_card *card)
{
    const int rank = card->rank;
    if (!other_launcher->get(rank, CARD_KEY, card, sizeof *card) || card->rank != rank ||
        card->job_id != boot.job_id)
        fatal(1,
              "the launcher did not give the network address of rank %d; it gives none after "
              "MPI_Finalize",
              rank);
}

bool directory_ask(struct boot_card *card)
{
    if (other_launcher) {
        ask_other_launcher(card);
        return true;
    }
    if (!local_send(line, card, sizeof *card, -1))
        report_loss();
    return false;
}

bool directory_next_answer(struct boot_card *card)
{
    if (line < 0 || !local_ready(line))
        return false;
    if (!local_receive(line, card, sizeof *card, NULL))
        report_loss();
    return true;
}

int directory_descriptor(void)
{
    return line;
}
