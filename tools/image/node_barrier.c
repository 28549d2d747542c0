// A barrier between nodes. The launchers relay its messages, and the root launcher counts them.
#include "node_barrier.h"

#include "common/local_socket.h"

#include <stdio.h>

static int launcher_socket = -1;

void node_barrier_join(int socket)
{
    launcher_socket = socket;
}

bool is_multi_node(void)
{
    return launcher_socket >= 0;
}

const char *node_barrier_exchange(const char *obstacle, struct tally *tally)
{
    static struct report answer;
    if (!is_multi_node())
        return obstacle;
    struct report arrival = {.kind = REPORT_BARRIER, .tally = tally ? *tally : (struct tally){0}};
    snprintf(arrival.text, sizeof arrival.text, "%s", obstacle ? obstacle : "");
    if (!local_send(launcher_socket, &arrival, sizeof arrival, -1) ||
        !local_receive(launcher_socket, &answer, sizeof answer, NULL))
        give_up("mpiexec has ended");
    if (answer.kind != REPORT_BARRIER)
        give_up("%s", answer.text);
    if (tally)
        *tally = answer.tally;
    return *answer.text ? answer.text : NULL;
}
