// Parses mpiexec's options about checkpoints.
#include "mpiexec/options/checkpoint_options.h"

#include "common/clock.h"
#include "mpiexec/options/options.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static int64_t parse_period(const char *text)
{
    const double seconds = parse_time("--checkpoint-every", text);
    if (seconds < 1e-3 || seconds > 1e9)
        errx(EXIT_USAGE, "--checkpoint-every is '%s'; it takes a time from 1ms to 30 years", text);
    return (int64_t)(seconds * SECOND);
}

static int parse_signal(const char *text)
{
    static const int usable[] = {SIGUSR1, SIGUSR2, SIGTERM, SIGINT, SIGHUP, SIGURG, SIGXCPU};
    char word[16], more;
    const bool is_one_word = sscanf(text, "%15s %c", word, &more) == 1;
    for (size_t i = 0; is_one_word && i < sizeof usable / sizeof *usable; i++) {
        char *end;
        const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
        if (strcasecmp(name, sigabbrev_np(usable[i])) == 0 ||
            (strtol(word, &end, 10) == usable[i] && !*end))
            return usable[i];
    }
    errx(EXIT_USAGE, "--checkpoint-on is '%s'; it takes USR1, USR2, TERM, INT, HUP, URG or XCPU",
         text);
}

bool checkpoint_option_apply(struct checkpoint_options *options, int code, const char *value)
{
    switch (code) {
    case OPTION_CHECKPOINT_DIR:
        options->directory = value;
        return true;
    case OPTION_CHECKPOINT_EVERY:
        options->policy.period = parse_period(value);
        return true;
    case OPTION_CHECKPOINT_ON:
        options->policy.signal = parse_signal(value);
        return true;
    case OPTION_CHECKPOINT_KEEP:
        options->policy.keep = parse_number("--checkpoint-keep", value, 1);
        return true;
    case OPTION_RESTART_ON_FAILURE:
        options->policy.restarts = parse_number("--restart-on-failure", value, 0);
        options->has_restarts = true;
        return true;
    case OPTION_RESTART:
        options->restart = value;
        return true;
    case OPTION_RESTART_FROM:
        options->restart_from = parse_number("--from", value, 1);
        return true;
    case OPTION_FORCE:
        options->is_forced = true;
        return true;
    case OPTION_NO_JOURNAL:
        options->has_no_journal = true;
        return true;
    case OPTION_BLANK:
        for (;;)
            pause();
    default:
        return false;
    }
}
