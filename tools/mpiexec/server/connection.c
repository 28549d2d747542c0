// A nonblocking message connection to a local process.
#include "mpiexec/server/connection.h"

#include "common.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void flush(struct connection *connection)
{
    struct bytes *unsent = &connection->unsent;
    for (struct frame_header frame; bytes_peek_frame(unsent, &frame);
         unsent->start += sizeof frame + frame.size)
        if (send(connection->watch.fd, bytes_first(unsent) + sizeof frame, frame.size,
                 MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
            errno == EAGAIN)
            break;
    loop_watch(&connection->watch,
               (connection->is_closing ? 0 : EPOLLIN) | (bytes_size(unsent) ? EPOLLOUT : 0));
}

static void receive(void *owner)
{
    struct connection *connection = owner;
    if (connection->is_closing) {
        connection_close(connection);
        return;
    }
    flush(connection);
    const ssize_t size = recv(connection->watch.fd, NULL, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    // ECONNRESET only means that the peer left data unread. We can still get its last messages.
    if (size < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return;
    const size_t room = size > 0 ? (size_t)size : 0;
    scoped char *message = allocate(1, room + 1);
    recv(connection->watch.fd, message, room, MSG_DONTWAIT);
    connection->on_message(connection->owner, message, room);
}

struct connection *connection_open(int socket, void (*on_message)(void *, const void *, size_t),
                                   void *owner)
{
    struct connection *connection = allocate(1, sizeof *connection);
    *connection = (struct connection){
        .watch = {socket, receive, connection}, .on_message = on_message, .owner = owner};
    loop_watch(&connection->watch, EPOLLIN);
    return connection;
}

void connection_send(struct connection *connection, const void *message, size_t size)
{
    assert(size > 0 && !connection->is_closing); // an empty message would read as a closed socket
    bytes_add_frame(&connection->unsent, (struct frame_header){0}, message, size, NULL, 0);
    flush(connection);
}

void connection_close(struct connection *connection)
{
    connection->is_closing = true;
    flush(connection);
    if (bytes_size(&connection->unsent))
        return;
    close(connection->watch.fd);
    bytes_free(&connection->unsent);
    free(connection);
}
