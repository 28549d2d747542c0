// lucid part: writes one node's part of a job's state or recording, for another `lucid` to join
// with those of the other nodes. The job's segment is the standard input. It is not for users.
#include "commands.h"
#include "lucid/live/snapshot.h"
#include "lucid/recording/recording.h"

#include <err.h>
#include <string.h>
#include <unistd.h>

int part_command(int argc, char **argv)
{
    struct running_job job = {0};
    running_job_open(&job, dup(STDIN_FILENO));
    const char *what = argc > 1 ? argv[1] : "";
    json_auto_t *part = NULL;
    if (strcmp(what, "records") == 0)
        recording_pack(stdout, &job);
    else if (strcmp(what, "state") == 0 || strcmp(what, "queues") == 0)
        part = snapshot_of_node(&job, strcmp(what, "queues") == 0);
    else if (strcmp(what, "set") == 0)
        part = set_on_node(&job, argv + 2);
    else
        errx(EXIT_USAGE, "`lucid part` is for Lucid's own use");
    if (part)
        json_dumpf(part, stdout, JSON_COMPACT);
    running_job_close(&job);
    return EXIT_SUCCESS;
}
