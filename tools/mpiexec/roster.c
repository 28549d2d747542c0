// Tells the process that saves the job who is in it at this moment.
#include "roster.h"

#include "boot/local.h"
#include "checkpoint/files.h"
#include "checkpoint/report.h"
#include "checkpoint/save.h"
#include "fates.h"
#include "post.h"
#include "server.h"
#include "verdict.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct roster *roster_ask(int line)
{
    size_t size = 0;
    int file;
    if (!local_send(line, "", 1, -1) || !local_receive(line, &size, sizeof size, &file))
        give_up("mpiexec has ended");
    struct roster *roster = allocate(1, size);
    read_at(file, roster, size, 0);
    close(file);
    return roster;
}

static struct member describe(struct rank *rank)
{
    server_drain(rank);
    struct member member = {rank->job->number, rank->number, .state = MEMBER_ENDED};
    if (rank->client && !rank->job->cancelled) {
        member.state = MEMBER_RUNNING;
        member.pid = rank->adopted ? local_peer_pid(STDIN_FILENO) : rank->program_pid;
        member.is_wrapped = !rank->adopted && rank->program_pid != rank->pid;
    } else if (rank->pid > 0) {
        member.state = MEMBER_OUTSIDE_MPI;
    }
    return member;
}

bool roster_is_ending(void)
{
    return verdict->failed || ranks_running() == 0;
}

bool roster_answer(int line)
{
    char question;
    if (!local_receive(line, &question, sizeof question, NULL))
        return false;
    size_t count = 0;
    for (int job = 0; rank_find(job, 0); job++)
        count += rank_find(job, 0)->job->size;
    const size_t size = roster_size(count);
    struct roster *roster = allocate(1, size);
    for (int job = 0; rank_find(job, 0); job++)
        for (int rank = 0; rank_find(job, rank); rank++)
            roster->members[roster->count++] = describe(rank_find(job, rank));
    post_deliver_own();
    roster->keeper = getpid();
    roster->front = getppid();
    roster->is_ending = roster_is_ending();
    const int file = memfd_create("roster", MFD_CLOEXEC);
    if (file < 0 || !write_at(file, roster, size, 0))
        err(EXIT_FAILURE, "cannot list the ranks for a checkpoint");
    local_send(line, &size, sizeof size, file);
    close(file);
    free(roster);
    return true;
}
