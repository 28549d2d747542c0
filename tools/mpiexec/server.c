// The launcher's side of boot/protocol.h.
#include "server.h"

#include "boot/cpus.h"
#include "boot/local.h"
#include "boot/protocol.h"
#include "checkpoints.h"
#include "inspector.h"
#include "start.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

// A rank's lifeline, or a connection that has yet to make its one request.
struct client {
    int socket;
    struct rank *rank; // NULL for the latter
};

static uint64_t listener_name;
static int listener, epoll, cpus;

static _Noreturn void fail(const char *action)
{
    err(EXIT_FAILURE, "cannot %s%s", action,
        errno == EMFILE ? " (start fewer ranks or raise `ulimit -n`)" : "");
}

static void watch(int socket, struct client *client)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event))
        fail("listen to the ranks");
}

int server_start(uint64_t name)
{
    cpus = cpus_usable();
    epoll = epoll_create1(EPOLL_CLOEXEC);
    listener_name = name;
    listener = local_listen(name);
    if (listener < 0)
        fail("open a socket for the ranks");
    watch(listener, NULL);
    return epoll;
}

static struct client *add_client(int socket, struct rank *rank)
{
    struct client *client = allocate(1, sizeof *client);
    *client = (struct client){socket, rank};
    watch(socket, client);
    return client;
}

static void accept_client(void)
{
    int socket = local_accept(listener);
    if (socket >= 0)
        add_client(socket, NULL);
    else if (errno != EAGAIN && errno != ECONNABORTED)
        fail("accept a rank's connection");
}

// Returns its socket.
static int remove_client(struct client *client)
{
    int socket = client->socket;
    epoll_ctl(epoll, EPOLL_CTL_DEL, socket, NULL);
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
                                   .parent_port = rank->rounds == 1 ? rank->job->parent_port : 0};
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
    if (!local_receive(rank->client->socket, &request, sizeof request, &attached)) {
        close(remove_client(rank->client));
        rank->client = NULL;
        rank_disconnected(rank);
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
    while (rank->client && local_ready(rank->client->socket))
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

void server_poll(void)
{
    // One event at a time, since handling one may free the client of another.
    struct epoll_event event;
    while (epoll_wait(epoll, &event, 1, 0) == 1) {
        struct client *client = event.data.ptr;
        if (!client)
            accept_client();
        else if (client->rank)
            hear_lifeline(client->rank);
        else
            answer_request(remove_client(client));
    }
}
