// Takes each change to the node that records it.
#include "router.h"

#include "boot/local.h"
#include "boot/protocol.h"
#include "checkpoint/files.h"
#include "checkpoint/manifest.h"
#include "journals.h"
#include "state.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

// A network file system that the first node lacks is looked for on so many others.
enum { MOST_ASKED = 64 };
enum { NOBODY = -1, UNREACHABLE = -2 };

struct volume {
    uint64_t device;
    int owner; // a part, or NOBODY if its files hold no data
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recorder_place place;
static TABLE_OF(struct volume) volumes;

static pthread_mutex_t peer_lock = PTHREAD_MUTEX_INITIALIZER; // held until the reply has come
static int peers[MOST_ASKED];                                 // sockets; 0 before the first use

void router_configure(struct recorder_place given)
{
    pthread_mutex_lock(&lock);
    place = given;
    pthread_mutex_unlock(&lock);
}

void router_forget(void)
{
    pthread_mutex_lock(&lock);
    volumes.count = 0;
    pthread_mutex_unlock(&lock);
}

static int dial(const struct recorder_place *from, int part)
{
    const uint64_t name = recorder_name(from->lineage, part);
    const struct boot_request request = {BOOT_VERSION, BOOT_DIAL, .value = (int64_t)name};
    const int launcher = local_connect(from->launcher);
    int32_t error;
    int socket = -1;
    if (launcher >= 0 && local_send(launcher, &request, sizeof request, -1))
        local_receive(launcher, &error, sizeof error, &socket);
    close(launcher);
    return socket;
}

static struct reply ask_peer(const struct recorder_place *from, int part,
                             const struct request *request)
{
    pthread_mutex_lock(&peer_lock);
    if (peers[part] <= 0)
        peers[part] = dial(from, part);
    const struct reply reply = request_send(peers[part], request, -1, NULL);
    pthread_mutex_unlock(&peer_lock);
    return reply;
}

// Hosts that were installed alike have local folders with the same inode numbers.
bool router_shares(const struct request *request)
{
    const struct file_facts folder = fresh_facts(request->path);
    return journals_exist() && folder.state.mode && folder.inode == request->inode &&
           (request->flags & SHARES_BY_NETWORK || volume_kind_of(request->path) == VOLUME_NETWORK ||
            (request->boot == this_boot() && request->device == folder.device));
}

static int find_owner(const struct recorder_place *here, const char *folder,
                      const struct stat *status)
{
    const enum volume_kind kind = volume_kind_of(folder);
    if (kind == VOLUME_KERNEL)
        return NOBODY;
    struct request question = {REQUEST_SHARES, kind == VOLUME_NETWORK ? SHARES_BY_NETWORK : 0,
                               .device = status->st_dev, .inode = status->st_ino,
                               .boot = this_boot()};
    snprintf(question.path, sizeof question.path, "%s", folder);
    for (int part = 0; part < min64(here->part, kind == VOLUME_NETWORK ? MOST_ASKED : 1); part++) {
        const struct reply reply = ask_peer(here, part, &question);
        if (reply.value)
            return part;
        if (reply.error && part == 0)
            return UNREACHABLE;
    }
    return here->part;
}

static int owner_of(const struct recorder_place *here, const char *path)
{
    char folder[PATH_MAX];
    struct stat status;
    for (parent_path(path, folder); fstatat(AT_FDCWD, folder, &status, AT_STATX_DONT_SYNC);
         parent_path(folder, folder))
        if (!folder[1])
            return here->part;
    int owner = UNREACHABLE;
    pthread_mutex_lock(&lock);
    table_for_each (volume, volumes)
        owner = volume->device == status.st_dev ? volume->owner : owner;
    pthread_mutex_unlock(&lock);
    if (owner != UNREACHABLE || (owner = find_owner(here, folder, &status)) == UNREACHABLE)
        return owner;
    pthread_mutex_lock(&lock);
    *table_add(volumes, 1) = (struct volume){status.st_dev, owner};
    pthread_mutex_unlock(&lock);
    return owner;
}

struct reply router_announce(struct request *request)
{
    pthread_mutex_lock(&lock);
    const struct recorder_place here = place;
    pthread_mutex_unlock(&lock);
    const bool is_newcomer = here.part > 0 && !journals_have_begun();
    if (!journals_exist() && !is_newcomer)
        return (struct reply){0};
    if (here.has_peers)
        request->flags |=
            CHANGE_HAS_PEERS | (request->kind == REQUEST_WRITE ? 0 : CHANGE_IS_UNSEEN);
    int owner =
        request->flags & (CHANGE_IS_ROLLBACK | CHANGE_IS_REMOTE) || request->kind == REQUEST_GAP
            ? here.part
            : owner_of(&here, request->path);
    if (owner < 0)
        return (struct reply){.error = owner == UNREACHABLE ? EPIPE : 0};
    if (owner == here.part && !is_newcomer)
        return journals_record(request);
    struct request passed = *request;
    passed.flags |= CHANGE_IS_REMOTE | CHANGE_IS_UNSEEN;
    if (owner == here.part) {
        owner = 0;
        passed.kind = REQUEST_GAP;
        snprintf(passed.other, sizeof passed.other, "it is on a host that had no rank then");
    }
    return ask_peer(&here, owner, &passed);
}
