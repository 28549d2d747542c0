// A client of PMI-1 (lines of key=value on a socket), for MPICH's launcher and `srun --mpi=pmi2`.
#include "boot/boot.h"
#include "boot/foreign.h"
#include "common/compiler.h"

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

enum { PMI_WORD = 260, PMI_LINE = 4096 };

static int server = -1;
static char kvs_name[PMI_WORD], reply[PMI_LINE];

// Finds a field of the last reply by key, because launchers differ in their fields and their order.
static bool reply_field(const char *key, char *value, size_t room)
{
    const char *line = reply;
    const size_t key_length = strlen(key);
    for (size_t length; *(line += strspn(line, " \r\n")); line += length) {
        length = strcspn(line, " \r\n");
        if (strncmp(line, key, key_length) != 0 || line[key_length] != '=')
            continue;
        const size_t value_length = length - key_length - 1;
        if (value_length >= room)
            return false;
        *(char *)mempcpy(value, line + key_length + 1, value_length) = '\0';
        return true;
    }
    return false;
}

// Whether the last reply is of the kind `command` and reports no failure.
static bool reply_is_success(const char *command)
{
    char word[PMI_WORD];
    return reply_field("cmd", word, sizeof word) && strcmp(word, command) == 0 &&
           (!reply_field("rc", word, sizeof word) || strcmp(word, "0") == 0);
}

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

// Sends a request. Unless `answer` is NULL, it awaits a reply of that kind that reports success.
static printf_like(2, 3) bool ask(const char *answer, const char *format, ...)
{
    char line[PMI_LINE];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    return length < PMI_LINE && send_line(line, length) &&
           (!answer || (receive_line() && reply_is_success(answer)));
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
        !reply_field("kvsname", kvs_name, sizeof kvs_name))
        return "PMI_FD is set, but no launcher answers there; unset PMI_FD and PMI_SIZE to run as "
               "a job of one";
    char appnum[PMI_WORD];
    if (ask("appnum", "cmd=get_appnum\n") && reply_field("appnum", appnum, sizeof appnum))
        boot.appnum = (int)max64(number_in(appnum), 0);
    boot.rank = rank;
    boot.size = size;
    return NULL;
}

// A PMI value cannot contain blanks, so bytes are encoded in hexadecimal.
static bool put(const char *key, const void *value, size_t bytes)
{
    char text[2 * LARGEST_VALUE + 1] = "";
    assert(bytes <= LARGEST_VALUE);
    for (size_t i = 0; i < bytes; i++)
        sprintf(text + 2 * i, "%02x", ((const uint8_t *)value)[i]);
    return ask("put_result", "cmd=put kvsname=%s key=%s-%d value=%s\n", kvs_name, key, boot.rank,
               text);
}

static bool fence(void)
{
    return ask("barrier_out", "cmd=barrier_in\n");
}

static bool decode(const char *text, void *value, size_t bytes)
{
    static const char digits[] = "0123456789abcdef";
    if (strlen(text) != 2 * bytes || strspn(text, digits) != 2 * bytes)
        return false;
    for (uint8_t *byte = value; bytes--; text += 2)
        *byte++ = (strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits);
    return true;
}

static bool get(int rank, const char *key, void *value, size_t bytes)
{
    char text[PMI_LINE];
    return ask("get_result", "cmd=get kvsname=%s key=%s-%d\n", kvs_name, key, rank) &&
           reply_field("value", text, sizeof text) && decode(text, value, bytes);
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

// Reads PMI_process_mapping. For example, "(vector,(0,2,4),(2,1,3))" puts 4 ranks on each of hosts
// 0 and 1, then 3 on host 2, and then repeats.
static bool read_mapping(const char *text, int32_t *hosts, int size)
{
    static const char prefix[] = "(vector";
    if (strncmp(text, prefix, strlen(prefix)) != 0)
        return false;
    text += strlen(prefix);
    int filled = 0;
    while (strcmp(text, ")") != 0) {
        int first, count, each, length = 0;
        if (sscanf(text, ",(%8d,%8d,%8d)%n", &first, &count, &each, &length) != 3 || !length ||
            first < 0 || count < 1 || each < 1)
            return false;
        for (int64_t i = 0; i < (int64_t)count * each && filled < size; i++)
            hosts[filled++] = first + (int32_t)(i / each);
        text += length;
    }
    for (int rank = filled; filled && rank < size; rank++)
        hosts[rank] = hosts[rank - filled];
    return filled > 0;
}

// A launcher omits PMI_process_mapping when it would not fit in one value.
static bool find_hosts(int32_t *hosts)
{
    char mapping[PMI_LINE];
    return (ask("get_result", "cmd=get kvsname=%s key=PMI_process_mapping\n", kvs_name) &&
            reply_field("value", mapping, sizeof mapping) &&
            read_mapping(mapping, hosts, boot.size)) ||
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

const struct foreign_launcher pmi_launcher = {
    "PMI-1, because PMI_FD is set", start, find_hosts, put, fence, get, finish, abort_job};
