// Makes sure that a job is not restarted beside itself.
#include "liveness.h"

#include "common/clock.h"
#include "common/local_socket.h"
#include "image/files.h"
#include "image/report.h"
#include "journals.h"
#include "segment.h"
#include "state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

// A job that was killed a moment ago may not know yet, and a large one takes its time to end.
#define TIME_TO_NOTICE (500 * MILLISECOND)
#define TIME_TO_END (120 * SECOND)
#define MOST_CLOCK_SKEW (60 * SECOND)

static _Noreturn void refuse(const char *where)
{
    give_up("the job that was saved is still running %s, and the two would write the same files; "
            "end it first",
            where);
}

// A job that is suspended gives no answer.
static void await_recorder(uint64_t name)
{
    const int64_t start = clock_now();
    for (int socket; (socket = local_connect(name)) >= 0; usleep(2000)) {
        const struct timeval patience = {.tv_sec = 2};
        setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        const bool is_ending =
            request_send(socket, &(struct request){.kind = REQUEST_IS_ENDING}, -1, NULL).value;
        close(socket);
        if (clock_now() - start <= (is_ending ? TIME_TO_END : TIME_TO_NOTICE))
            continue;
        if (local_connect(name) >= 0)
            refuse("on this host");
    }
}

// When the newest segment last had a heartbeat; 0 if it is closed, or its recorder was one that we
// could have reached.
static int64_t last_heartbeat(const char *journal)
{
    int *numbers = list_numbers(journal), last = 0;
    for (const int *number = numbers; *number >= 0; number++)
        last = *number;
    free(numbers);
    char *path = format("%s/%d/" RECORDS_FILE, journal, last);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    struct segment_header header;
    const bool is_elsewhere = read_at(fd, &header, sizeof header, 0) == sizeof header &&
                              !header.length &&
                              (header.boot != this_boot() || header.network != this_network());
    const int64_t time = is_elsewhere ? facts_at(fd, "").state.modified : 0;
    close(fd);
    return time;
}

static void await_silence(const char *journal)
{
    enum { QUIET_PERIODS = 4, MOST_PERIODS = 15 };
    int64_t last = last_heartbeat(journal);
    if (!last || wall_time() - last > MOST_CLOCK_SKEW)
        return;
    // Where file times are whole seconds, it takes longer to see them change.
    const int needed = last % SECOND ? QUIET_PERIODS : 2 * QUIET_PERIODS;
    for (int periods = 0, quiet = 0; last && quiet < needed; periods++) {
        usleep(SWEEP_PERIOD / MICROSECOND);
        const int64_t now = last_heartbeat(journal);
        quiet = now == last ? quiet + 1 : 0;
        if (now && !quiet && periods >= MOST_PERIODS)
            refuse("on another host");
        last = now;
    }
}

void await_end_of_job(struct journal_place place)
{
    await_recorder(recorder_name(place.lineage, place.part));
    char *journal = journal_path(place.home, place.lineage, place.part);
    await_silence(journal);
    free(journal);
}
