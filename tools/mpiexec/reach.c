// Settles which hosts the programs of the command line run on, and how those are reached.
#include "reach.h"

#include "base/clock.h"
#include "options.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

// What the library's list says of each setting.
static const struct {
#define SETTING(name, ...)            \
    struct {                          \
        int64_t initial, least, most; \
    } name;
#define CHOICE(...)
#include "tool/settings.def"
#undef SETTING
} declared = {
#define SETTING(name, category, unit, when, initial, least, most, ...) {initial, least, most},
#include "tool/settings.def"
};

// From --set or the environment; NULL if it is unset or empty.
static const char *setting(const struct options *options, const char *name)
{
    const char *value = getenv(name);
    for (size_t i = 0; i < options->environment.count; i++) {
        const char *given = variable_in(&(struct words){&options->environment.items[i], 1}, name);
        value = given ? given : value;
    }
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

// It is a file's name, or else a command as a shell would split it.
static struct words ssh_command(const char *text)
{
    struct words command = {0};
    wordexp_t split;
    if (access(text, X_OK) == 0) {
        words_add(&command, text);
    } else if (wordexp(text, &split, WRDE_NOCMD) == 0) {
        for (size_t i = 0; i < split.we_wordc; i++)
            words_add(&command, split.we_wordv[i]);
        wordfree(&split);
    }
    if (!command.count)
        errx(EXIT_USAGE, "LUCID_SSH is '%s'; it takes a command, such as 'ssh -p 2222'", text);
    return command;
}

static void choose_means(struct options *options)
{
    const char *ssh = setting(options, "LUCID_SSH"), *fanout = setting(options, "LUCID_SSH_FANOUT"),
               *patience = setting(options, "LUCID_HOST_TIMEOUT");
    struct reach *reach = &options->reach;
    reach->by_slurm = getenv("SLURM_JOB_ID") && !options->avoids_slurm;
    reach->ssh = ssh_command(ssh ? ssh : "ssh -x");
    reach->fanout = fanout
                        ? parse_number("LUCID_SSH_FANOUT", fanout, (int)declared.ssh_fanout.least)
                        : (int)declared.ssh_fanout.initial;
    reach->patience = patience ? parse_time("LUCID_HOST_TIMEOUT", patience)
                               : (double)declared.host_timeout.initial / SECOND;
    if (reach->patience < (double)declared.host_timeout.least / SECOND ||
        reach->patience > (double)declared.host_timeout.most / SECOND)
        errx(EXIT_USAGE, "LUCID_HOST_TIMEOUT is '%s'; it takes a time from 100ms to 24h", patience);
}

// The setting only says where ranks go, so that it can be set for any script.
static const struct host_list *default_hosts(struct options *options, bool *counts_ranks)
{
    const char *names = setting(options, "LUCID_HOSTS");
    const struct host_list *list = NULL;
    if (!options->adopt) // that program has been told that it is alone on its host
        list = names ? hosts_parse(&options->hosts, "LUCID_HOSTS", names)
                     : hosts_of_slurm(&options->hosts);
    *counts_ranks = !names;
    return list ? list : hosts_parse(&options->hosts, "", "localhost");
}

static int ranks_per_round(const struct host_list *list, int per_host)
{
    const long ranks = (long)list->count * per_host;
    return ranks > MOST_RANKS ? MOST_RANKS + 1 : (int)ranks;
}

void reach_settle(struct options *options)
{
    struct program *first = options->programs.items;
    bool counts_ranks = true;
    if (!first->hosts)
        first->hosts = default_hosts(options, &counts_ranks);
    for (struct program *program = first; program < first + options->programs.count; program++) {
        if (program > first && program->hosts)
            counts_ranks = true;
        else if (program > first)
            program->hosts = program[-1].hosts;
        if (!program->ranks && options->ranks_per_host)
            program->ranks = ranks_per_round(program->hosts, options->ranks_per_host);
        else if (!program->ranks)
            program->ranks = counts_ranks ? (int)program->hosts->slots : 1;
    }
    if (options->hosts.names.count > 1 || options->checkpoints.restart ||
        options->checkpoints.policy.restarts)
        choose_means(options);
}
