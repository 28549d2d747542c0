// A connection with a process of this host, whose messages never make the keeper wait.
#include "line.h"

#include "common.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void flush(struct line *line)
{
    struct bytes *unsent = &line->unsent;
    for (struct frame_header frame; bytes_peek_frame(unsent, &frame);
         unsent->start += sizeof frame + frame.size)
        if (send(line->watch.fd, bytes_first(unsent) + sizeof frame, frame.size,
                 MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
            errno == EAGAIN)
            break;
    loop_watch(&line->watch,
               (line->is_closing ? 0 : EPOLLIN) | (bytes_size(unsent) ? EPOLLOUT : 0));
}

static void attend(void *owner)
{
    struct line *line = owner;
    if (line->is_closing) {
        line_close(line);
        return;
    }
    flush(line);
    const ssize_t size = recv(line->watch.fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    // A reset only says that the other side left something unread; its last words follow.
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    const size_t room = size > 0 ? (size_t)size : 0;
    char *message = allocate(1, room + 1);
    recv(line->watch.fd, message, room, MSG_DONTWAIT);
    line->heard(line->owner, message, room);
    free(message);
}

struct line *line_open(int socket, void (*heard)(void *, const void *, size_t), void *owner)
{
    struct line *line = allocate(1, sizeof *line);
    *line = (struct line){.watch = {socket, attend, line}, .heard = heard, .owner = owner};
    loop_watch(&line->watch, EPOLLIN);
    return line;
}

void line_send(struct line *line, const void *message, size_t size)
{
    assert(size > 0 && !line->is_closing); // an empty message would read as a closed socket
    bytes_add_frame(&line->unsent, (struct frame_header){0}, message, size, NULL, 0);
    flush(line);
}

void line_close(struct line *line)
{
    line->is_closing = true;
    flush(line);
    if (bytes_size(&line->unsent))
        return;
    close(line->watch.fd);
    bytes_free(&line->unsent);
    free(line);
}
