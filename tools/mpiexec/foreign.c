// The options of other MPI launchers, as people's scripts have them.
#include "foreign.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum meaning {
    ALWAYS_SO,
    TAGS,
    RANKS,
    TURNS,
    MAPPING,
    HOSTS,
    HOST_FILE,
    LAUNCHER,
    SSH,
    TUNING,
    NOTHING
};

static const struct foreign_option {
    const char *names; // with a space before and after each
    int values;
    enum meaning meaning;
} known[] = {
    {" oversubscribe allow-run-as-root genvall envall use-hwthread-cpus q quiet ", 0, ALWAYS_SO},
    {" l prepend-rank ", 0, TAGS},
    {" ppn perhost N npernode ", 1, RANKS},
    {" rr bynode ", 0, TURNS},
    {" launcher bootstrap ", 1, LAUNCHER},
    {" launcher-exec bootstrap-exec ", 1, SSH},
    {" map-by ", 1, MAPPING},
    {" H host hosts ", 1, HOSTS},
    {" f hostfile machinefile machine default-hostfile ", 1, HOST_FILE},
    {" mca gmca prtemca pmixmca ", 2, TUNING},
    {" rank-by iface prefix genvlist envlist ", 1, NOTHING},
    {" display-map display-allocation print-all-exitcodes disable-auto-cleanup ", 0, NOTHING},
};

// Only what concerns hosts applies here, and leave to oversubscribe.
static void take_mapping(struct options *options, const char *value)
{
    char count[16];
    int end = 0;
    if (sscanf(value, "ppr:%15[0-9]:node%n", count, &end) == 1 && end)
        options->ranks_per_host = parse_ranks("--map-by ppr", count);
    else if (strncasecmp(value, "node", 4) == 0 || strncasecmp(value, "slot", 4) == 0)
        end = 4;
    options->takes_turns |= strncasecmp(value, "node", 4) == 0;
    if (value[end] && strcasecmp(value + end, ":oversubscribe") != 0)
        warnx("note: the placement in --map-by %s is ignored; --bind-to places ranks", value);
}

static void take_launcher(struct options *options, const char *option, const char *name)
{
    options->avoids_slurm = strcasecmp(name, "ssh") == 0 || strcasecmp(name, "rsh") == 0;
    if (!options->avoids_slurm && strcasecmp(name, "slurm") != 0)
        warnx("note: %s %s is ignored; other hosts are reached by ssh or slurm", option, name);
}

static void take_ssh(struct options *options, const char *command)
{
    words_take(&options->environment, format("LUCID_SSH=%s", command));
    options->avoids_slurm = true;
}

static void apply(struct options *options, enum meaning meaning, const char *option, char *value,
                  const char *last_value)
{
    struct program *program = &options->programs.items[options->programs.count - 1];
    switch (meaning) {
    case ALWAYS_SO:
        break;
    case TAGS:
        options->tag_output = true;
        break;
    case RANKS:
        options->ranks_per_host = parse_ranks(option, value);
        break;
    case TURNS:
        options->takes_turns = true;
        break;
    case MAPPING:
        take_mapping(options, value);
        break;
    case HOSTS:
        program->hosts = hosts_parse(&options->hosts, option, value);
        break;
    case HOST_FILE:
        program->hosts = hosts_read(&options->hosts, option, value);
        break;
    case LAUNCHER:
        take_launcher(options, option, value);
        break;
    case SSH:
        take_ssh(options, value);
        break;
    case TUNING:
        if (has_ending(value, "_rsh_agent") || has_ending(value, "_ssh_agent"))
            take_ssh(options, last_value);
        else
            warnx("note: %s %s is ignored; `lucid vars` lists the settings for --set", option,
                  value);
        break;
    case NOTHING:
        warnx("note: %s has no meaning here, and is ignored", option);
    }
}

static const struct foreign_option *find(const char *option)
{
    char name[64];
    snprintf(name, sizeof name, " %s ", option + (option[1] == '-' ? 2 : 1));
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strstr(known[i].names, name))
            return &known[i];
    return NULL;
}

int foreign_option_take(struct options *options, char **words)
{
    if (!words[0] || words[0][0] != '-')
        return 0;
    char option[48];
    const int length = (int)strcspn(words[0], "=");
    snprintf(option, sizeof option, "%.*s", length, words[0]);
    const struct foreign_option *found = find(option);
    if (!found)
        return 0;
    const bool joined = words[0][length] && found->values > 0;
    const int used = 1 + found->values - joined;
    for (int i = 1; i < used; i++)
        if (!words[i])
            errx(EXIT_USAGE, "%s needs %s", option, found->values > 1 ? "two values" : "a value");
    apply(options, found->meaning, option, joined ? words[0] + length + 1 : words[used > 1],
          words[used - 1]);
    return used;
}
