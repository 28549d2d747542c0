// The client of PMI-1, which MPICH's launcher and `srun --mpi=pmi2` use: lines of key=value on a
// socket.
#include "base/fatal.h"
#include "boot/boot.h"
#include "boot/other.h"
#include "boot/pmi_text.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HOST_NAME_KEY "lucid-host-name"

static int server = -1;
static char store[PMI_WORD], reply[PMI_LINE];

static bool send_line(const char *line, size_t length)
{
    for (ssize_t sent; length; line += sent, length -= sent)
        if ((sent = TEMP_FAILURE_RETRY(send(server, line, length, MSG_NOSIGNAL))) <= 0)
            return false;
    return true;
}

// The launcher sends one line for each request, so no bytes follow the newline.
static bool receive_line(void)
{
    size_t length = 0;
    while (!length || reply[length - 1] != '\n') {
        const ssize_t got = TEMP_FAILURE_RETRY(read(server, reply + length, PMI_LINE - 1 - length));
        if (got <= 0)
            return false;
        length += got;
    }
    reply[length] = '\0';
    return true;
}

// Sends a request, and checks that the reply is a successful `answer`. If that is NULL, it does not
// wait.
static printf_like(2, 3) bool ask(const char *answer, const char *format, ...)
{
    char line[PMI_LINE];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return length < PMI_LINE && send_line(line, length) &&
           (!answer || (receive_line() && pmi_is_success(reply, answer)));
}

static int number_in(const char *text)
{
    char *end = NULL;
    const long number = text ? strtol(text, &end, 10) : -1;
    return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

static const char *start(void)
{
    const int rank = number_in(getenv("PMI_RANK")), size = number_in(getenv("PMI_SIZE"));
    server = number_in(getenv("PMI_FD"));
    if (rank < 0 || rank >= size || fcntl(server, F_SETFD, FD_CLOEXEC) ||
        !ask("response_to_init", "cmd=init pmi_version=1 pmi_subversion=1\n") ||
        !ask("my_kvsname", "cmd=get_my_kvsname\n") ||
        !pmi_field(reply, "kvsname", store, sizeof store))
        return "PMI_FD is set, but no launcher answers there; unset PMI_FD and PMI_SIZE to run as "
               "a job of one";
    char appnum[PMI_WORD];
    if (ask("appnum", "cmd=get_appnum\n") && pmi_field(reply, "appnum", appnum, sizeof appnum))
        boot.appnum = (int)max64(number_in(appnum), 0);
    boot.rank = rank;
    boot.size = size;
    return NULL;
}

static bool put(const char *key, const void *value, size_t bytes)
{
    char text[2 * LARGEST_VALUE + 1];
    assert(bytes <= LARGEST_VALUE);
    pmi_encode(value, bytes, text);
    return ask("put_result", "cmd=put kvsname=%s key=%s-%d value=%s\n", store, key, boot.rank,
               text);
}

static bool fence(void)
{
    return ask("barrier_out", "cmd=barrier_in\n");
}

static bool get(int rank, const char *key, void *value, size_t bytes)
{
    char text[PMI_LINE];
    return ask("get_result", "cmd=get kvsname=%s key=%s-%d\n", store, key, rank) &&
           pmi_field(reply, "value", text, sizeof text) && pmi_decode(text, value, bytes);
}

static bool name_host(int rank, char name[HOST_NAME_MAX])
{
    return get(rank, HOST_NAME_KEY, name, HOST_NAME_MAX);
}

// This costs one request for each rank.
static bool compare_host_names(int32_t *hosts)
{
    char own[HOST_NAME_MAX] = "";
    gethostname(own, sizeof own);
    return put(HOST_NAME_KEY, own, sizeof own) && fence() && number_hosts(hosts, name_host);
}

// A launcher omits PMI_process_mapping when it would not fit in one value.
static bool find_hosts(int32_t *hosts)
{
    char mapping[PMI_LINE];
    return (ask("get_result", "cmd=get kvsname=%s key=PMI_process_mapping\n", store) &&
            pmi_field(reply, "value", mapping, sizeof mapping) &&
            pmi_read_mapping(mapping, hosts, boot.size)) ||
           compare_host_names(hosts);
}

static void finish(void)
{
    ask("finalize_ack", "cmd=finalize\n");
    close(server);
    server = -1;
}

static void abort_job(int status)
{
    ask(NULL, "cmd=abort exitcode=%d\n", status);
}

const struct other_launcher pmi_launcher = {
    "PMI-1, because PMI_FD is set", start, find_hosts, put, fence, get, finish, abort_job};
