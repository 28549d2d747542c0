// The launcher's side of boot/protocol.h.
#include "server.h"

#include "boot/cpus.h"
#include "boot/local.h"
#include "boot/protocol.h"
#include "cards.h"
#include "checkpoints.h"
#include "inspector.h"
#include "loop.h"
#include "start.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

// A rank's lifeline, or a connection that has yet to make its one request.
struct client {
    struct watch watch;
    struct rank *rank; // NULL for the latter
};

static uint64_t listener_name, universe, key[2];
static struct watch listener;
static int cpus;

static _Noreturn void fail(const char *action)
{
    err(EXIT_FAILURE, "cannot %s%s", action,
        errno == EMFILE ? " (start fewer ranks or raise `ulimit -n`)" : "");
}

static void hear_client(void *owner);

static struct client *add_client(int socket, struct rank *rank)
{
    struct client *client = allocate(1, sizeof *client);
    *client = (struct client){{socket, hear_client, client, 0}, rank};
    loop_watch(&client->watch, EPOLLIN);
    return client;
}

static void accept_client(void *unused)
{
    int socket = local_accept(listener.fd);
    if (socket >= 0)
        add_client(socket, NULL);
    else if (errno != EAGAIN && errno != ECONNABORTED)
        fail("accept a rank's connection");
}

void server_start(uint64_t name)
{
    cpus = cpus_usable();
    listener_name = name;
    listener = (struct watch){.fd = local_listen(name), .ready = accept_client};
    if (listener.fd < 0)
        fail("open a socket for the ranks");
    loop_watch(&listener, EPOLLIN);
    universe = local_random_name();
    key[0] = local_random_name();
    key[1] = local_random_name();
}

// Returns its socket.
static int remove_client(struct client *client)
{
    int socket = client->watch.fd;
    loop_watch(&client->watch, 0);
    free(client);
    return socket;
}

void server_adopt(struct job *job)
{
    if (!local_send(STDIN_FILENO, &listener_name, sizeof listener_name, -1))
        errx(EXIT_FAILURE, "--" BOOT_ADOPT_OPTION " is for the library's own use");
    job->ranks[0].client = add_client(STDIN_FILENO, &job->ranks[0]);
    rank_started(&job->ranks[0], 0);
}

static struct round *join_next_round(struct rank *rank)
{
    struct job *job = rank->job;
    if (rank->rounds == job->round_count) {
        int segment = memfd_create("lucid", MFD_CLOEXEC);
        if (segment < 0)
            fail("create the job's shared memory");
        if (job->number == 0)
            inspector_keep(segment);
        job->rounds =
            checked(reallocarray(job->rounds, (size_t)job->round_count + 1, sizeof *job->rounds));
        job->rounds[job->round_count++] = (struct round){local_random_name(), segment, 0};
    }
    return &job->rounds[rank->rounds++];
}

static void welcome(int socket, struct rank *rank, int lifeline)
{
    rank->client = add_client(lifeline, rank);
    rank->program_pid = local_peer_pid(socket);
    struct round *round = join_next_round(rank);
    struct boot_welcome message = {.answer = BOOT_ACCEPTED,
                                   .size = rank->job->size,
                                   .appnum = rank->appnum,
                                   .cpus = cpus,
                                   .job_id = round->job_id,
                                   .parent_port = rank->rounds == 1 ? rank->job->parent_port : 0,
                                   .job_nodes = 1,
                                   .all_nodes = 1,
                                   .universe = universe,
                                   .key = {key[0], key[1]}};
    if (!local_send(socket, &message, sizeof message, round->segment) && errno != EPIPE)
        fail("hand a rank its shared memory");
    if (++round->joined == rank->job->size) {
        close(round->segment);
        job_answer_spawner(rank->job, NULL);
    }
}

static void hear_lifeline(struct rank *rank)
{
    struct boot_request request;
    int attached;
    if (!local_receive(rank->client->watch.fd, &request, sizeof request, &attached)) {
        close(remove_client(rank->client));
        rank->client = NULL;
        rank_disconnected(rank);
        cards_review(rank);
    } else if (request.kind == BOOT_ACTIVE) {
        rank_set_active(rank, request.value);
    } else if (request.kind == BOOT_ABORT) {
        rank_aborted(rank, (int)request.value);
    } else if (request.kind == BOOT_RESTORED) {
        if (rank->job->number == 0)
            inspector_keep(attached);
        close(attached);
    }
}

void server_drain(struct rank *rank)
{
    while (rank->client && local_ready(rank->client->watch.fd))
        hear_lifeline(rank);
}

static void refuse(int socket, enum boot_answer answer)
{
    struct boot_welcome refusal = {.answer = answer};
    local_send(socket, &refusal, sizeof refusal, -1);
}

static void answer_hello(int socket, const struct boot_request *hello, int lifeline)
{
    struct rank *rank = rank_find(hello->job, hello->rank);
    if (rank && rank->job->cancelled)
        rank = NULL;
    if (rank)
        server_drain(rank); // the last program to be this rank may have just ended
    if (rank && !rank->client && rank->pid > 0) {
        welcome(socket, rank, lifeline);
        return;
    }
    refuse(socket, rank ? BOOT_TAKEN : BOOT_REFUSED);
    close(lifeline);
}

// Takes over the socket.
static void spawn(int socket, uint64_t parent_port, int order)
{
    struct programs programs = {0};
    struct start_failure failure = {.line = "the spawn order is malformed"};
    struct job *job =
        programs_read(&programs, order) ? start_job(&programs, listener_name, &failure) : NULL;
    programs_free(&programs);
    if (job) {
        job->parent_port = parent_port;
        job->spawner = socket;
    } else {
        spawner_answer(socket, failure.line);
    }
}

static void answer_layout(int socket, const struct job *job)
{
    const int file = memfd_create("layout", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, job->size * (off_t)sizeof(int32_t)))
        fail("tell a rank where the others are");
    local_send(socket, &(int32_t){0}, sizeof(int32_t), file);
    close(file);
    close(socket);
}

static void answer_request(int socket)
{
    struct boot_request request;
    int attached;
    bool heard = local_receive(socket, &request, sizeof request, &attached);
    if (!heard && errno == EMFILE)
        fail("accept a rank's connection");
    if (heard && request.version == BOOT_VERSION &&
        (request.kind == BOOT_CHECKPOINT || request.kind == BOOT_OWN_CHECKPOINT)) {
        checkpoints_request(socket, &request, attached);
        return;
    }
    if (heard && request.version == BOOT_VERSION && request.kind == BOOT_DIRECTORY) {
        cards_serve(socket);
        return;
    }
    if (heard && request.version == BOOT_VERSION && request.kind == BOOT_LAYOUT &&
        rank_find(request.job, 0)) {
        answer_layout(socket, rank_find(request.job, 0)->job);
        return;
    }
    bool valid = heard && request.version == BOOT_VERSION && attached >= 0;
    if (valid && request.kind == BOOT_SPAWN) {
        spawn(socket, (uint64_t)request.value, attached);
        return;
    }
    if (valid && request.kind == BOOT_HELLO) {
        answer_hello(socket, &request, attached);
    } else {
        refuse(socket, BOOT_REFUSED);
        close(attached);
    }
    close(socket);
}

static void hear_client(void *owner)
{
    struct client *client = owner;
    if (client->rank)
        hear_lifeline(client->rank);
    else
        answer_request(remove_client(client));
}
