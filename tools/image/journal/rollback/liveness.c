// Makes sure that a job is not restarted while it is still running.
#include "common/clock.h"
#include "common/local_socket.h"
#include "history.h"
#include "image/files.h"
#include "image/journal/journals.h"
#include "image/journal/segment.h"
#include "image/journal/state.h"
#include "image/report.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

// A job that has just been killed may not have noticed yet, and a large one is slow to end.
#define TIME_TO_NOTICE (500 * MILLISECOND)
#define TIME_TO_END (120 * SECOND)
#define MOST_CLOCK_SKEW (60 * SECOND)

static _Noreturn void refuse(const char *where)
{
    give_up("the job that was saved is still running %s, and the two would write the same files; "
            "end it first",
            where);
}

// Waits until the job's recorder on this host is gone. A suspended job does not answer at all.
static void await_recorder(uint64_t name)
{
    const int64_t start = clock_now();
    for (int socket; (socket = local_connect(name)) >= 0; usleep(2000)) {
        const struct timeval timeout = {.tv_sec = 2};
        setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
        const bool is_ending =
            request_send(socket, &(struct request){.kind = REQUEST_IS_ENDING}, -1, NULL).value;
        close(socket);
        if (clock_now() - start <= (is_ending ? TIME_TO_END : TIME_TO_NOTICE))
            continue;
        if (local_connect(name) >= 0)
            refuse("on this host");
    }
}

// Returns when the recorder last touched the newest segment to show that it is alive. Returns 0 if
// the segment is closed, or if its recorder ran here, where await_recorder has checked it.
static int64_t last_heartbeat(const char *journal)
{
    scoped char *path = format("%s/%lu/" RECORDS_FILE, journal, journal_last_segment(journal));
    scoped_fd const int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct journal_segment_header header;
    const bool is_elsewhere = read_at(fd, &header, sizeof header, 0) == sizeof header &&
                              !header.length &&
                              (header.boot != this_boot() || header.network != this_network());
    return is_elsewhere ? facts_at(fd, "").state.modified : 0;
}

static void await_end_of_heartbeats(const char *journal)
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
    scoped char *journal = journal_path(place.home, place.lineage, place.part);
    await_end_of_heartbeats(journal);
}
