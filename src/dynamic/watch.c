// Ends this job if a separately launched job that is connected to it dies; see watch.h.
#include "dynamic/watch.h"

#include "base/fatal.h"
#include "base/list.h"
#include "base/lock.h"
#include "boot/threads.h"
#include "comm/start_api.h"
#include "common/local_socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct watch {
    struct list link;
    uint64_t comm_id;
    int socket;
    pthread_t thread;
    // Both are sequentially consistent.
    _Atomic bool ending;   // this side is closing; set before the socket is shut down
    _Atomic bool finished; // the thread has stopped, after an orderly close
};

static struct lock lock = LOCK_INIT(dynamic);
static struct list watches = LIST_EMPTY(watches);

static void *await_close(void *argument)
{
    struct watch *watch = argument;
    char byte;
    if (!local_receive(watch->socket, &byte, sizeof byte, NULL) && !watch->ending)
        fatal(1, "a connected job (process %d) ended before MPI_Comm_disconnect or MPI_Finalize",
              local_peer_pid(watch->socket));
    watch->finished = true;
    return NULL;
}

struct watch *watch_start(int socket)
{
    struct watch *watch = allocate_or_die(sizeof *watch);
    watch->socket = socket;
    if (!helper_start(&watch->thread, await_close, watch))
        fatal(1, "cannot start a thread to watch a connected job: %s", strerror(errno));
    return watch;
}

static void end(struct watch *watch)
{
    watch->ending = true;
    local_send(watch->socket, "", 1, -1);
    shutdown(watch->socket, SHUT_RD);
    pthread_join(watch->thread, NULL);
    close(watch->socket);
    free(watch);
}

// Also ends the watches that the other side has closed. Otherwise they would pile up in a server
// that frees its communicators without disconnecting them.
static void end_some(bool all, const struct comm *intercomm)
{
    lock_acquire(&lock);
    list_for_each_safe (link, &watches) {
        struct watch *watch = container_of(link, struct watch, link);
        if (all || watch->finished || (intercomm && watch->comm_id == intercomm->id)) {
            list_remove(link);
            end(watch);
        }
    }
    lock_release(&lock);
}

void watch_assign(struct watch *watch, const struct comm *intercomm)
{
    if (!watch)
        return;
    // A program with only sessions never calls MPI_Finalize, so its exit would look like a crash.
    int initialized, finalized;
    lu_initialized(&initialized);
    lu_finalized(&finalized);
    if (!intercomm || !initialized || finalized) {
        end(watch);
        return;
    }
    end_some(false, NULL);
    watch->comm_id = intercomm->id;
    lock_acquire(&lock);
    list_append(&watches, &watch->link);
    lock_release(&lock);
}

void watches_end(const struct comm *intercomm)
{
    end_some(!intercomm, intercomm);
}
