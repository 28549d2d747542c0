// MPIX_Checkpoint: the program asks the launcher to save the job, and waits for that.
#include "base/lock.h"
#include "boot/boot.h"
#include "checkpoint/checkpoint_api.h"
#include "checkpoint/listeners.h"
#include "coll/coll.h"
#include "common/anchor.h"
#include "common/clock.h"
#include "core/progress.h"
#include "object/error.h"
#include "os/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct outcome {
    struct checkpoint_answer answer;
    bool restarted;
};

// The launcher writes `word` without a futex wake-up, so the sleep is short.
static void poll_and_sleep(const struct comm *comm, _Atomic uint32_t *word)
{
    progress_poll(comm);
    WITHOUT_CALL_LOCK();
    futex_wait(word, *word, MILLISECOND);
}

// On failure, returns false with the problem in `answer`. `restarts` gets the restart count.
static bool send_request(const char *path, struct checkpoint_answer *answer, uint32_t *restarts)
{
    WITH_PIN();
    *restarts = anchor.restarts;
    if (path)
        mkdir(path, 0700);
    const int directory = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (path && directory < 0) {
        snprintf(answer->problem, sizeof answer->problem, "cannot open the directory '%.300s': %s",
                 path, strerror(errno));
        return false;
    }
    const char *problem = boot_ask_checkpoint(directory, answer);
    if (path)
        close(directory);
    if (problem)
        snprintf(answer->problem, sizeof answer->problem, "%s", problem);
    return !problem;
}

static void save_job(const struct comm *comm, const char *directory, struct outcome *outcome)
{
    uint32_t restarts;
    if (!send_request(directory, &outcome->answer, &restarts))
        return;
    while (!outcome->answer.done && anchor.restarts == restarts)
        poll_and_sleep(comm, &outcome->answer.done);
    outcome->restarted = !outcome->answer.done;
}

int lu_x_checkpoint(struct comm *comm, const char *directory, int *restarted)
{
    if (listeners_are_running_here())
        return error_set(MPI_ERR_OTHER, "a checkpoint callback cannot ask for a checkpoint");
    struct outcome outcome = {.restarted = false};
    TRY(coll_barrier(comm));
    if (comm->rank == 0)
        save_job(comm, directory, &outcome);
    TRY(coll_bcast(comm, &outcome, sizeof outcome, 0));
    while (listeners_are_behind())
        poll_and_sleep(comm, &anchor.answered);
    if (*outcome.answer.problem)
        return error_set(MPI_ERR_OTHER, "%s", outcome.answer.problem);
    *restarted = outcome.restarted;
    return MPI_SUCCESS;
}
