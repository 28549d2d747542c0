// Those on this node who ask for a checkpoint, and wait to hear how it went.
#include "savers.h"

#include "common.h"
#include "common/anchor.h"
#include "common/local_socket.h"
#include "image/files.h"
#include "loop.h"
#include "post.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct saver {
    int fd;          // the socket of `lucid checkpoint`, or the memory of a rank in MPIX_Checkpoint
    uint64_t answer; // where that rank waits
    LIST_ENTRY(saver) link;
};

static LIST_HEAD(, saver) savers;

void saver_asks(int socket, const struct boot_request *request, int directory)
{
    struct saver *saver = allocate(1, sizeof *saver);
    const bool is_rank = request->kind == BOOT_OWN_CHECKPOINT;
    saver->fd = socket;
    if (is_rank) {
        saver->fd = open(proc_path(local_peer_pid(socket), "mem"), O_RDWR | O_CLOEXEC);
        saver->answer = request->value;
        if (saver->fd < 0) // it would wait for ever
            err(EXIT_FAILURE, "MPIX_Checkpoint needs ptrace, but a rank's memory cannot be opened");
        close(socket);
    }
    LIST_INSERT_HEAD(&savers, saver, link);
    char path[PATH_MAX] = "";
    if (directory >= 0)
        read_link(proc_path(getpid(), "fd/%d", directory), path);
    close(directory);
    post_text(ROOT, save_request, path, is_rank ? ASKED_BY_RANK : ASKED_BY_COMMAND, saver->fd,
              !is_rank && request->value & BOOT_THEN_STOP,
              !is_rank && request->value & BOOT_NO_JOURNAL);
}

static void answer_rank(const struct saver *saver, const char *problem)
{
    struct checkpoint_answer answer = {.done = true};
    snprintf(answer.problem, sizeof answer.problem, "%.399s", problem);
    write_at(saver->fd, answer.problem, sizeof answer.problem, saver->answer);
    write_at(saver->fd, &answer.done, sizeof answer.done,
             saver->answer + offsetof(struct checkpoint_answer, done));
}

// A command that has been suspended reads nothing, and its progress must not make the keeper wait.
static bool has_room(int socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, 0) > 0;
}

void hear_save_news(const struct save_news *news, struct delivery delivery)
{
    struct saver *saver = LIST_FIND(&savers, fd, news->saver);
    if (!saver)
        return;
    struct report report = {.kind = news->kind};
    snprintf(report.text, sizeof report.text, "%s", delivery.tail);
    if (saver->answer)
        answer_rank(saver, report.kind == REPORT_DONE ? "" : report.text);
    else if (report.kind != REPORT_PROGRESS || has_room(saver->fd))
        local_send(saver->fd, &report, sizeof report, -1);
    if (report.kind != REPORT_DONE && report.kind != REPORT_FAILED)
        return;
    close(saver->fd);
    LIST_REMOVE(saver, link);
    free(saver);
}
