// The options of other MPI launchers, as people's scripts have them.
#include "foreign.h"

#include "boot/local.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { EXIT_USAGE = 2 };

enum meaning { ALWAYS_SO, TAGS, RANKS, MAPPING, HOSTS, HOST_FILE, TUNING, NOTHING };

static const struct foreign_option {
    const char *names; // with a space before and after each
    int values;
    enum meaning meaning;
} known[] = {
    {" oversubscribe allow-run-as-root genvall envall use-hwthread-cpus q quiet ", 0, ALWAYS_SO},
    {" l prepend-rank ", 0, TAGS},
    {" ppn perhost N npernode ", 1, RANKS},
    {" map-by ", 1, MAPPING},
    {" H host hosts ", 1, HOSTS},
    {" f hostfile machinefile ", 1, HOST_FILE},
    {" mca gmca prtemca pmixmca ", 2, TUNING},
    {" rank-by launcher bootstrap iface prefix genvlist envlist ", 1, NOTHING},
    {" display-map display-allocation print-all-exitcodes disable-auto-cleanup ", 0, NOTHING},
};

// NAME, NAME:SLOTS or NAME slots=SLOTS, perhaps with a comment. Returns its slots.
static long take_host(const char *option, char *entry)
{
    entry[strcspn(entry, "#")] = '\0';
    entry += strspn(entry, " \t\r\n");
    if (!*entry)
        return 0;
    char *end = entry + strcspn(entry, ": \t\r\n");
    const char *slots = *end == ':' ? end : strchr(end, '=');
    const long count = slots ? strtol(slots + 1, NULL, 10) : 1;
    *end = '\0';
    if (!local_is_this_host(entry))
        errx(EXIT_USAGE, "%s names '%s'; jobs run only on this machine, so name it or localhost",
             option, entry);
    return count < 0 || count > MOST_RANKS ? MOST_RANKS + 1L : count;
}

// Takes over the list.
static void take_hosts(struct options *options, const char *option, FILE *list, int separator)
{
    char *entry = NULL;
    size_t room = 0;
    long slots = 0;
    while (slots <= MOST_RANKS && getdelim(&entry, &room, separator, list) > 0) {
        entry[strcspn(entry, (char[]){(char)separator, '\0'})] = '\0';
        slots += take_host(option, entry);
    }
    free(entry);
    fclose(list);
    if (slots < 1 || slots > MOST_RANKS)
        errx(EXIT_USAGE, "%s must give this machine 1 to %d slots", option, MOST_RANKS);
    options->slots = (int)slots;
}

// "ppr:4:node" is a number of ranks. Of anything else, only leave to oversubscribe applies here.
static void take_mapping(struct options *options, const char *value)
{
    char count[16];
    int end = 0;
    if (sscanf(value, "ppr:%15[0-9]:node%n", count, &end) == 1 && end)
        options->ranks_per_host = parse_ranks("--map-by ppr", count);
    if ((!end || value[end]) && strcasecmp(value, ":oversubscribe") != 0)
        warnx("note: the placement in --map-by %s is ignored; --bind-to places ranks", value);
}

static void apply(struct options *options, enum meaning meaning, const char *option, char *value)
{
    FILE *list;
    switch (meaning) {
    case ALWAYS_SO:
        break;
    case TAGS:
        options->tag_output = true;
        break;
    case RANKS:
        options->ranks_per_host = parse_ranks(option, value);
        break;
    case MAPPING:
        take_mapping(options, value);
        break;
    case HOSTS:
    case HOST_FILE:
        list = meaning == HOSTS ? fmemopen(value, strlen(value), "r") : fopen(value, "re");
        if (!list)
            err(EXIT_USAGE, "%s cannot read '%s'", option, value);
        take_hosts(options, option, list, meaning == HOSTS ? ',' : '\n');
        break;
    case TUNING:
        warnx("note: %s %s is ignored; `lucid vars` lists the settings for --set", option, value);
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
    apply(options, found->meaning, option, joined ? words[0] + length + 1 : words[used > 1]);
    return used;
}
