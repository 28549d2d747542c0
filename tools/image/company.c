// Keeps the processes that save or restore a job in step, by way of their launchers.
#include "company.h"

#include "common/local_socket.h"

#include <stdio.h>

static int line = -1;

void company_join(int socket)
{
    line = socket;
}

bool has_company(void)
{
    return line >= 0;
}

const char *company_meet(const char *obstacle, struct tally *tally)
{
    static struct report answer;
    if (!has_company())
        return obstacle;
    struct report arrival = {.kind = REPORT_MEETING, .tally = tally ? *tally : (struct tally){0}};
    snprintf(arrival.text, sizeof arrival.text, "%s", obstacle ? obstacle : "");
    if (!local_send(line, &arrival, sizeof arrival, -1) ||
        !local_receive(line, &answer, sizeof answer, NULL))
        give_up("mpiexec has ended");
    if (answer.kind != REPORT_MEETING)
        give_up("%s", answer.text);
    if (tally)
        *tally = answer.tally;
    return *answer.text ? answer.text : NULL;
}
