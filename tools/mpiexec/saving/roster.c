// Gives the worker that saves the job the current lists of ranks.
#include "common/local_socket.h"
#include "image/save/save.h"
#include "mpiexec/exit_policy.h"
#include "mpiexec/outcome.h"
#include "mpiexec/remote/messages.h"
#include "mpiexec/remote/nodes.h"
#include "mpiexec/saving/worker.h"
#include "mpiexec/server/server.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

void *roster_ask(int channel, enum report_kind which)
{
    const struct report question = {.kind = which};
    void *answer = local_send(channel, &question, sizeof question, -1)
                       ? frame_receive_block(channel, &(size_t){0})
                       : NULL;
    if (!answer)
        give_up("mpiexec has ended");
    return answer;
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

static void list_own_ranks(struct bytes *answer, bool is_ending)
{
    struct roster head = {.supervisor = getpid(), .front = getppid()};
    bytes_add(answer, &head, sizeof head);
    for_each_job (job)
        for_each_rank (rank, job) {
            if (rank->node != self.node)
                continue;
            const struct member member = describe(rank);
            bytes_add(answer, &member, sizeof member);
            head.count++;
        }
    deliver_own_messages();
    head.is_ending = is_ending || outcome->failed || (is_root() && ranks_running() == 0);
    memcpy(answer->memory, &head, sizeof head);
}

static void take_census(struct bytes *answer)
{
    const struct universe *universe = &self.universe;
    struct census head = {universe->id,
                          {universe->key[0], universe->key[1]},
                          (int32_t)universe->nodes,
                          .nodes = parts_count()};
    for_each_job (job)
        head.count += job->size;
    bytes_add(answer, &head, sizeof head);
    for_each_job (job)
        for_each_rank (rank, job) {
            const struct rank_state *state = &rank->state;
            const struct saved_rank saved = {
                job->number, rank->number, nodes[rank->node].part,
                !job->failed_to_start && (state->is_running || state->is_connected),
                job_id_of_round(job, (int)max64(state->rounds - 1, 0))};
            bytes_add(answer, &saved, sizeof saved);
        }
}

void roster_answer(int channel, enum report_kind which, bool is_ending)
{
    struct bytes answer = {0};
    if (which == REPORT_CENSUS)
        take_census(&answer);
    else
        list_own_ranks(&answer, is_ending);
    if (!frame_send_block(channel, answer.memory, answer.end))
        err(EXIT_FAILURE, "cannot list the ranks for a checkpoint");
    bytes_free(&answer);
}
