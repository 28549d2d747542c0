// Calls to local sockets on other nodes. They are tried in turn, so that only one is rung.
#include "relay.h"

#include "common/local_socket.h"
#include "line.h"
#include "nodes.h"
#include "post.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

// One end of a call. The caller's has an even number, and the other the next.
struct call {
    uint64_t number;
    int asker; // until it has its answer
    int far_node;
    struct line *line;
    LIST_ENTRY(call) link;
};

static LIST_HEAD(, call) calls;

static struct call *add_call(uint64_t number, int asker)
{
    struct call *call = allocate(1, sizeof *call);
    *call = (struct call){.number = number, .asker = asker};
    LIST_INSERT_HEAD(&calls, call, link);
    return call;
}

static void drop(struct call *call)
{
    if (call->line)
        line_close(call->line);
    LIST_REMOVE(call, link);
    free(call);
}

static void hear_line(void *owner, const void *message, size_t size)
{
    struct call *call = owner;
    post_with(call->far_node, relayed, message, size, call->number ^ 1);
    if (size == 0)
        drop(call);
}

void hear_relayed(const struct relayed *message, struct delivery delivery)
{
    struct call *call = LIST_FIND(&calls, number, message->call);
    if (call && call->line && delivery.tail_size > 0)
        line_send(call->line, delivery.tail, delivery.tail_size);
    else if (call && call->line)
        drop(call);
}

void relay_dial(int socket, uint64_t name)
{
    const struct call *call = add_call(local_random_name() & ~1UL, socket);
    post(ROOT, dial, .origin = self.node, .tried = -1, .call = call->number, .name = name);
}

static bool ring_here(const struct dial *dial)
{
    const int socket = local_connect(dial->name);
    if (socket < 0)
        return false;
    struct call *call = add_call(dial->call ^ 1, -1);
    call->far_node = dial->origin;
    call->line = line_open(socket, hear_line, call);
    post(dial->origin, dial_answer, dial->call, 0);
    return true;
}

void hear_dial(const struct dial *dial, struct delivery delivery)
{
    if ((!is_root() || dial->tried < 0) && ring_here(dial))
        return;
    if (!is_root()) {
        post(ROOT, dial, dial->origin, self.node, dial->call, dial->name);
        return;
    }
    int next = dial->tried < ROOT ? ROOT + 1 : dial->tried + 1;
    while (next < node_count && nodes[next].state != NODE_PRESENT)
        next++;
    if (next < node_count)
        post_message(next, KIND_dial, dial, NULL, 0);
    else
        post(dial->origin, dial_answer, dial->call, ECONNREFUSED);
}

void hear_dial_answer(const struct dial_answer *answer, struct delivery delivery)
{
    struct call *call = LIST_FIND(&calls, number, answer->call);
    if (!call || call->line)
        return;
    int32_t error = answer->error;
    int ends[2] = {-1, -1};
    if (!error && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        error = errno;
    local_send(call->asker, &error, sizeof error, ends[1]);
    close(call->asker);
    close(ends[1]);
    call->far_node = delivery.from;
    if (error)
        hear_line(call, NULL, 0);
    else
        call->line = line_open(ends[0], hear_line, call);
}
