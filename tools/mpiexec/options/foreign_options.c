// Accepts the options of other MPI launchers, which existing scripts use.
#include "common/compiler.h"
#include "mpiexec/options/options.h"
#include "mpiexec/options/requests.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An option means either an enum topic or one of these.
enum {
    ALWAYS_TRUE = TOPICS,
    TAGS,
    SHOWS_PLACES,
    HOSTS,
    HOST_FILE,
    PER_SOCKET,
    MCA,
    NOTED,
    REFUSED
};

// NOTED ignores an option with a note. Use it only if the option does not affect whether, where or
// how many ranks run.
static const struct foreign_option {
    const char *names; // with a space before and after each
    int values;
    int meaning;
    const char *text; // the value that a switch stands for, or the reason for a refusal
} known[] = {
    {" oversubscribe allow-run-as-root genvall envall q quiet ", 0, .meaning = ALWAYS_TRUE},
    {" l prepend-rank ", 0, .meaning = TAGS},
    {" v verbose display-map print-rank-map ", 0, .meaning = SHOWS_PLACES},
    {" ppn perhost grr N npernode ", 1, .meaning = TOPIC_PER_HOST},
    {" pernode ", 0, TOPIC_PER_HOST, "1"},
    {" npersocket ", 1, .meaning = PER_SOCKET},
    {" map-by ", 1, .meaning = TOPIC_MAPPING},
    {" rr bynode ", 0, TOPIC_MAPPING, "node"},
    {" byslot ", 0, TOPIC_MAPPING, "slot"},
    {" rank-by ", 1, .meaning = TOPIC_RANKING},
    {" cpus-per-proc cpus-per-rank ", 1, .meaning = TOPIC_CPUS_PER_RANK},
    {" use-hwthread-cpus ", 0, TOPIC_HWTHREADS, "on"},
    {" rmk ", 1, .meaning = TOPIC_SCHEDULER},
    {" launcher bootstrap ", 1, .meaning = TOPIC_LAUNCHER},
    {" launcher-exec bootstrap-exec ", 1, .meaning = TOPIC_SSH},
    {" H host hosts ", 1, .meaning = HOSTS},
    {" f hostfile machinefile machine default-hostfile ", 1, .meaning = HOST_FILE},
    {" mca gmca prtemca pmixmca ", 2, .meaning = MCA},
    {" iface prefix genvlist envlist ", 1, .meaning = NOTED},
    {" display-allocation print-all-exitcodes ", 0, .meaning = NOTED},
    {" disable-auto-cleanup ", 0, REFUSED, "a job ends when one of its ranks fails"},
};

// Several lists are joined, and so are several files. A list together with a file is refused,
// because Open MPI would use the list to select among the file's hosts.
static void take_hosts(struct options *options, const char *option, const char *value, bool is_file)
{
    struct program *program = &options->programs.items[options->programs.count - 1];
    struct host_list *list = is_file ? hosts_read(&options->hosts, option, value)
                                     : hosts_parse(&options->hosts, option, value);
    if (program->hosts && program->hosts->is_file != is_file)
        errx(EXIT_USAGE, "a program has both a host list and a host file; give only one of them");
    program->hosts = program->hosts ? hosts_join(&options->hosts, program->hosts, list) : list;
}

static void apply(struct options *options, const struct foreign_option *found, const char *option,
                  const char *value, const char *last_value)
{
    switch (found->meaning) {
    case ALWAYS_TRUE:
        break;
    case TAGS:
        options->tag_output = true;
        break;
    case SHOWS_PLACES:
        options->report_bindings = true;
        break;
    case HOSTS:
    case HOST_FILE:
        take_hosts(options, option, value, found->meaning == HOST_FILE);
        break;
    case PER_SOCKET: {
        char pattern[32];
        snprintf(pattern, sizeof pattern, "ppr:%d:socket", parse_ranks(option, value));
        request_add(options, TOPIC_MAPPING, option, pattern, true);
        break;
    }
    case MCA:
        if (!request_parameter(options, value, last_value))
            warnx("note: %s %s is ignored; `lucid vars` lists the settings for --set", option,
                  value);
        break;
    case NOTED:
        warnx("note: %s has no meaning here, and is ignored", option);
        break;
    case REFUSED:
        errx(EXIT_USAGE, "%s cannot be honoured, since %s; drop it", option, found->text);
    default:
        request_add(options, found->meaning, option, found->values ? value : found->text, true);
    }
}

static const struct foreign_option *find(const char *option)
{
    char name[64];
    snprintf(name, sizeof name, " %s ", option + (option[1] == '-' ? 2 : 1));
    for (size_t i = 0; i < length_of(known) && !strchr(option, ' '); i++)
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
    const bool joined = words[0][length];
    if (joined && !found->values)
        errx(EXIT_USAGE, "%s takes no value", option);
    const int used = 1 + found->values - joined;
    for (int i = 1; i < used; i++)
        if (!words[i])
            errx(EXIT_USAGE, "%s needs %s", option, found->values > 1 ? "two values" : "a value");
    apply(options, found, option, joined ? words[0] + length + 1 : words[used > 1],
          words[used - 1]);
    return used;
}
