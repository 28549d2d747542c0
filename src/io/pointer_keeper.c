// The shared file pointer of a file whose ranks are on several hosts.
#include "io/pointer_keeper.h"

#include "base/fatal.h"
#include "core/p2p.h"
#include "object/error.h"
#include "rma/desk.h"

#include <stdlib.h>

struct question {
    int64_t distance, reply_tag;
};

struct pointer_keeper {
    struct desk desk;
    _Atomic int64_t *word;
    struct question question;
    int64_t answer;
};

static int answer(struct desk *desk, int origin)
{
    struct pointer_keeper *keeper = container_of(desk, struct pointer_keeper, desk);
    keeper->answer = atomic_fetch_add(keeper->word, keeper->question.distance);
    return desk_reply(desk, &keeper->answer, sizeof keeper->answer, origin,
                      (int)keeper->question.reply_tag);
}

int pointer_keeper_hire(struct comm *comm, _Atomic int64_t *word, struct pointer_keeper **hired)
{
    struct pointer_keeper *keeper = malloc(sizeof *keeper);
    if (!keeper)
        return error_no_memory();
    keeper->word = word;
    keeper->desk = (struct desk){.comm = comm,
                                 .message = &keeper->question,
                                 .room = sizeof keeper->question,
                                 .answer = answer};
    const int error = desk_open(&keeper->desk);
    if (error)
        free(keeper);
    else
        *hired = keeper;
    return error;
}

void pointer_keeper_dismiss(struct pointer_keeper *keeper)
{
    if (keeper)
        desk_close(&keeper->desk);
    free(keeper);
}

int64_t pointer_keeper_ask(struct comm *comm, int64_t distance)
{
    const struct question question = {distance, desk_new_reply_tag()};
    struct datatype *byte = predefined(MPI_BYTE);
    int64_t before = 0;
    if (p2p_send(comm, TRAFFIC_USER, &question, sizeof question, byte, 0, TAG_DESK) ||
        p2p_recv(comm, TRAFFIC_USER, &before, sizeof before, byte, 0, (int)question.reply_tag,
                 NULL))
        fatal(1, "cannot move a shared file pointer: %s", thread_self()->error_text);
    return before;
}
