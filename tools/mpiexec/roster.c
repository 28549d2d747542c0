// Tells the process that saves the job who is in it at this moment.
#include "roster.h"

#include "common/local_socket.h"
#include "fates.h"
#include "image/save.h"
#include "nodes.h"
#include "post.h"
#include "server.h"
#include "verdict.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

void *roster_ask(int line, enum report_kind which)
{
    const struct report question = {.kind = which};
    void *answer = local_send(line, &question, sizeof question, -1)
                       ? frame_receive_block(line, &(size_t){0})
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

static void call_roll(struct bytes *answer, bool is_ending)
{
    struct roster head = {.keeper = getpid(), .front = getppid()};
    bytes_add(answer, &head, sizeof head);
    for_each_job (job)
        for_each_rank (rank, job) {
            if (rank->node != self.node)
                continue;
            const struct member member = describe(rank);
            bytes_add(answer, &member, sizeof member);
            head.count++;
        }
    post_deliver_own();
    head.is_ending = is_ending || verdict->failed || (is_root() && ranks_running() == 0);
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
            const struct fate *fate = &rank->fate;
            const struct saved_rank saved = {job->number, rank->number, nodes[rank->node].part,
                                             !job->is_recalled &&
                                                 (fate->is_running || fate->is_connected),
                                             job_id_of_round(job, (int)max64(fate->rounds - 1, 0))};
            bytes_add(answer, &saved, sizeof saved);
        }
}

void roster_answer(int line, enum report_kind which, bool is_ending)
{
    struct bytes answer = {0};
    if (which == REPORT_CENSUS)
        take_census(&answer);
    else
        call_roll(&answer, is_ending);
    if (!frame_send_block(line, answer.memory, answer.end))
        err(EXIT_FAILURE, "cannot list the ranks for a checkpoint");
    bytes_free(&answer);
}
