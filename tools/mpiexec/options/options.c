// Parses mpiexec's command line.
#include "mpiexec/options/options.h"

#include "common/boot_protocol.h"
#include "common/log.h"
#include "common/scoped.h"
#include "loader.h"
#include "mpiexec/options/requests.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
    "Run an MPI job. Options take one dash or two.\n"
    "\n"
    "For the program that follows:\n"
    "  -n N, -np N        start N ranks (default 1)\n"
    "  --hosts LIST       on these hosts, as in a,b:4,node[01-16]; also for the programs after it\n"
    "  --hostfile FILE    the same, from a file. In a batch job neither is needed\n"
    "  -wdir DIR          start them in DIR\n"
    "  -env NAME VALUE    set an environment variable\n"
    "  -x NAME[=VALUE]    the same; before the first program, for all programs\n"
    "  -initial-errhandler NAME\n"
    "                     mpi_errors_are_fatal (default), mpi_errors_abort or mpi_errors_return\n"
    "\n"
    "For the whole job:\n"
    "  -ppn N             give each host N ranks in turn\n"
    "  -genv NAME VALUE   set an environment variable\n"
    "  --set NAME=VALUE   set one of the library's settings (`lucid vars` lists them)\n"
    "  -memory-alloc-kinds LIST\n"
    "                     kinds of memory to ask for, such as mpi:alloc_mem\n"
    "  --abi NAME         stand in only for this MPI: " ABI_NAMES "\n"
    "  --bind-to WHAT     " BINDING_NAMES "\n"
    "  --report-bindings  print each rank's processors\n"
    "  --tag-output       start each line of output with [RANK]\n"
    "  --timeout TIME     end the job after TIME: 90, 500ms, 10m, 2h\n"
    "  --report[=FILE]    say where the time went: on standard error, or in a .json or .html file\n"
    "  --trace FILE       record a timeline: .json for Perfetto, or .otf2\n"
    "  --check            look for mistakes that work by luck\n"
    "  --help, --version\n"
    "Other launchers' -l, -v, -H, -f, --map-by, --mca and the like are accepted too.\n"
    "\n" CHECKPOINT_HELP "\n"
    "The exit status is that of the first rank to fail: its own, the code given to MPI_Abort,\n"
    "or 128 plus the signal. It is 124 after --timeout, 126 or 127 if a program cannot run,\n"
    "and 69 if a host cannot be reached or is lost.\n";

enum option_code {
    OPTION_RANKS = UCHAR_MAX + 1,
    OPTION_DIRECTORY,
    OPTION_ENV,
    OPTION_EXPORT,
    OPTION_GLOBAL_ENV,
    OPTION_SET,
    OPTION_ERRHANDLER,
    OPTION_MEMORY_KINDS,
    OPTION_ABI,
    OPTION_BIND_TO,
    OPTION_REPORT_BINDINGS,
    OPTION_TAG_OUTPUT,
    OPTION_TIMEOUT,
    OPTION_REPORT,
    OPTION_TRACE,
    OPTION_CHECK,
    OPTION_ADOPT,
    OPTION_HELP,
    OPTION_VERSION,
};

static const struct option known[] = {
    {"n", required_argument, NULL, OPTION_RANKS},
    {"np", required_argument, NULL, OPTION_RANKS},
    {"c", required_argument, NULL, OPTION_RANKS},
    {"wd", required_argument, NULL, OPTION_DIRECTORY},
    {"wdir", required_argument, NULL, OPTION_DIRECTORY},
    {"env", required_argument, NULL, OPTION_ENV},
    {"x", required_argument, NULL, OPTION_EXPORT},
    {"genv", required_argument, NULL, OPTION_GLOBAL_ENV},
    {"set", required_argument, NULL, OPTION_SET},
    {"initial-errhandler", required_argument, NULL, OPTION_ERRHANDLER},
    {"memory-alloc-kinds", required_argument, NULL, OPTION_MEMORY_KINDS},
    {"abi", required_argument, NULL, OPTION_ABI},
    {"bind-to", required_argument, NULL, OPTION_BIND_TO},
    {"report-bindings", no_argument, NULL, OPTION_REPORT_BINDINGS},
    {"tag-output", no_argument, NULL, OPTION_TAG_OUTPUT},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"report", optional_argument, NULL, OPTION_REPORT},
    {"trace", required_argument, NULL, OPTION_TRACE},
    {"check", no_argument, NULL, OPTION_CHECK},
    {"checkpoint-dir", required_argument, NULL, OPTION_CHECKPOINT_DIR},
    {"checkpoint-every", required_argument, NULL, OPTION_CHECKPOINT_EVERY},
    {"checkpoint-on", required_argument, NULL, OPTION_CHECKPOINT_ON},
    {"checkpoint-keep", required_argument, NULL, OPTION_CHECKPOINT_KEEP},
    {"restart-on-failure", required_argument, NULL, OPTION_RESTART_ON_FAILURE},
    {"restart", required_argument, NULL, OPTION_RESTART},
    {"from", required_argument, NULL, OPTION_RESTART_FROM},
    {"force", no_argument, NULL, OPTION_FORCE},
    {"no-file-journal", no_argument, NULL, OPTION_NO_JOURNAL},
    {BLANK_OPTION, no_argument, NULL, OPTION_BLANK},
    {BOOT_ADOPT_OPTION, no_argument, NULL, OPTION_ADOPT},
    {"help", no_argument, NULL, OPTION_HELP},
    {"h", no_argument, NULL, OPTION_HELP},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"V", no_argument, NULL, OPTION_VERSION},
    {0},
};

static int parse_count(const char *option, const char *text, const char *what, int least)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (end == text || number < least || number > INT32_MAX || end[strspn(end, BLANKS)])
        errx(EXIT_USAGE, "%s is '%s'; it takes %s, %d or more", option, text, what, least);
    return (int)number;
}

int parse_ranks(const char *option, const char *text)
{
    return parse_count(option, text, "a number of ranks", 1);
}

int parse_number(const char *option, const char *text, int least)
{
    return parse_count(option, text, "a number", least);
}

double parse_time(const char *option, const char *text)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    char *end;
    double number = strtod(text, &end);
    char *unit = trimmed(end, strlen(end));
    double seconds = -1;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strcasecmp(unit, units[i].name) == 0)
            seconds = number * units[i].seconds;
    free(unit);
    if (end == text || seconds < 0 || !isfinite(seconds))
        errx(EXIT_USAGE, "%s is '%s'; it takes a time such as 90, 500ms, 10m or 2h", option, text);
    return seconds;
}

const char *options_variable(const struct options *options, const char *name)
{
    const char *value = getenv(name);
    for (size_t i = 0; i < options->environment.count; i++) {
        const char *given = variable_in(&(struct words){&options->environment.items[i], 1}, name);
        value = given ? given : value;
    }
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

// Turns "eager-limit = 4k" into "LUCID_EAGER_LIMIT= 4k". The library checks the name and the value.
static char *parse_setting(const char *text)
{
    size_t length = strcspn(text, "=");
    char *name = trimmed(text, length);
    if (!*name || !text[length])
        errx(EXIT_USAGE, "--set is '%s'; it takes NAME=VALUE (`lucid vars` lists the names)", text);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    char *variable =
        format("%s%s%s", strncmp(name, "LUCID_", 6) ? "LUCID_" : "", name, text + length);
    free(name);
    return variable;
}

// NAME=VALUE, or NAME with the value in the next argument.
static char *parse_variable(const char *option, int argc, char **argv)
{
    bool joined = strchr(optarg, '=');
    if (strcspn(optarg, "=") == 0 || (!joined && optind >= argc))
        errx(EXIT_USAGE, "%s is '%s'; it takes NAME VALUE or NAME=VALUE", option, optarg);
    return joined ? format("%s", optarg) : format("%s=%s", optarg, argv[optind++]);
}

// The path is made absolute, as ranks may start in another directory.
static char *variable_for_file(const char *name, const char *path)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash ? checked(strndup(path, slash + 1 - path)) : format(".");
    char *absolute = realpath(folder, NULL);
    struct stat file;
    const bool exists = stat(path, &file) == 0;
    if (exists && S_ISDIR(file.st_mode))
        errx(EXIT_USAGE, "cannot write %s: it is a directory", path);
    if (!absolute || access(exists ? path : absolute, W_OK) != 0)
        err(EXIT_USAGE, "cannot write %s", path);
    char *variable = format("%s=%s/%s", name, absolute, slash ? slash + 1 : path);
    free(absolute);
    free(folder);
    return variable;
}

// --report takes the argument at `next` as its value if that looks like the name of a report.
static char *variable_for_report(const char *given, char **argv, int *next)
{
    static const char *const endings[] = {".json", ".html", ".htm", ".txt"};
    for (size_t i = 0; !given && argv[*next] && i < length_of(endings); i++)
        if (*argv[*next] != '-' && has_ending(argv[*next], endings[i]))
            given = argv[(*next)++];
    if (!given || !*given || strcmp(given, "-") == 0)
        return format("LUCID_REPORT=-");
    return variable_for_file("LUCID_REPORT", given);
}

static char *variable_for_trace(const char *given)
{
    if (!has_ending(given, ".json") && !has_ending(given, ".otf2"))
        errx(EXIT_USAGE, "--trace is '%s'; it takes a file that ends in .json or .otf2", given);
    return variable_for_file("LUCID_TRACE", given);
}

// Prints the text of --help or --version and exits. It fails if a program is named too, so that a
// script does not take the program to have run.
static _Noreturn void answer(const char *text, char **rest)
{
    fputs(text, stdout);
    for (char **word = rest; *word; word++)
        if (**word != '-')
            errx(EXIT_USAGE, "%s runs no program; give it alone", rest[-1]);
    exit(EXIT_SUCCESS);
}

static void apply_option(struct options *options, int code, int argc, char **argv)
{
    struct program *program = &options->programs.items[options->programs.count - 1];
    switch (code) {
    case OPTION_RANKS:
        program->ranks = parse_ranks("-n", optarg);
        break;
    case OPTION_DIRECTORY:
        free(program->directory);
        program->directory = format("%s", optarg);
        break;
    case OPTION_ENV:
        words_take(&program->environment, parse_variable("-env", argc, argv));
        break;
    case OPTION_EXPORT: // a bare name needs nothing: ranks inherit the whole environment
        if (strchr(optarg, '='))
            words_take(options->programs.count == 1 ? &options->environment : &program->environment,
                       parse_variable("-x", argc, argv));
        break;
    case OPTION_GLOBAL_ENV:
        words_take(&options->environment, parse_variable("-genv", argc, argv));
        break;
    case OPTION_SET:
        words_take(&options->environment, parse_setting(optarg));
        break;
    case OPTION_ERRHANDLER:
        words_take(&program->environment,
                   format("LUCID_INITIAL_ERRHANDLER=%s", boot_errhandler_choice(optarg)));
        break;
    case OPTION_MEMORY_KINDS:
        words_take(&options->environment, format("LUCID_MEMORY_ALLOC_KINDS=%s", optarg));
        break;
    case OPTION_ABI:
        words_take(&options->environment, format("LUCID_ABI=%s", abi_named(optarg)));
        break;
    case OPTION_BIND_TO:
        request_add(options, TOPIC_BINDING, "--bind-to", optarg, true);
        break;
    case OPTION_REPORT_BINDINGS:
        options->report_bindings = true;
        break;
    case OPTION_TAG_OUTPUT:
        options->tag_output = true;
        break;
    case OPTION_REPORT:
        words_take(&options->environment, variable_for_report(optarg, argv, &optind));
        break;
    case OPTION_TRACE:
        words_take(&options->environment, variable_for_trace(optarg));
        break;
    case OPTION_CHECK:
        words_add(&options->environment, "LUCID_CHECK=on");
        break;
    case OPTION_TIMEOUT:
        request_add(options, TOPIC_TIMEOUT, "--timeout", optarg, true);
        break;
    case OPTION_ADOPT:
        options->adopt = true;
        break;
    case OPTION_HELP:
        answer(help, argv + optind);
    case OPTION_VERSION:
        answer("mpiexec (Lucid MPI) " LUCID_VERSION "\n", argv + optind);
    case ':':
        errx(EXIT_USAGE, "%s needs a value; see `mpiexec --help`", argv[optind - 1]);
    default:
        errx(EXIT_USAGE, "unknown option '%s'; see `mpiexec --help`", argv[optind - 1]);
    }
}

// The values that our own options have been given, as CODE=VALUE.
struct given {
    struct words of_job, of_program;
};

// getopt would take another launcher's option for an abbreviation of ours, as -v for --version.
static void refuse_abbreviation(const char *word)
{
    if (!word || word[0] != '-' || !word[1] || strcmp(word, "--") == 0)
        return;
    const char *name = word + (word[1] == '-' ? 2 : 1);
    const size_t length = strcspn(name, "=");
    for (const struct option *option = known; option->name; option++)
        if (strlen(option->name) == length && strncmp(option->name, name, length) == 0)
            return;
    errx(EXIT_USAGE, "unknown option '%s'; see `mpiexec --help`", word);
}

// Refuses two different values for an option that holds one, since the first would be lost.
static void refuse_second_value(struct given *given, int code, const char *option)
{
    if (!optarg || code < OPTION_RANKS || code == OPTION_ENV || code == OPTION_EXPORT ||
        code == OPTION_GLOBAL_ENV || code == OPTION_SET || code == OPTION_TIMEOUT)
        return;
    const bool is_programs =
        code == OPTION_RANKS || code == OPTION_DIRECTORY || code == OPTION_ERRHANDLER;
    struct words *values = is_programs ? &given->of_program : &given->of_job;
    char name[16];
    snprintf(name, sizeof name, "%d", code);
    const char *earlier = variable_in(values, name);
    if (earlier && strcmp(earlier, optarg) != 0)
        errx(EXIT_USAGE, "%.*s is given as both '%s' and '%s'; give only one of them",
             (int)strcspn(option, "="), option, earlier, optarg);
    set_variable(values, format("%s=%s", name, optarg));
}

// Parses one option. Returns false if there are no more.
static bool take_option(struct options *options, struct given *given, int argc, char **argv)
{
    const int used = foreign_option_take(options, argv + optind);
    optind += used;
    if (used)
        return true;
    const char *word = argv[optind];
    refuse_abbreviation(word);
    const int code = getopt_long_only(argc, argv, "+:", known, NULL);
    refuse_second_value(given, code, word);
    if (code != -1 && !checkpoint_option_apply(&options->checkpoints, code, optarg))
        apply_option(options, code, argc, argv);
    return code != -1;
}

// Parses from argv[1] up to a colon or the end, and returns the index at which it stopped.
static int parse_program(struct options *options, struct given *given, int argc, char **argv)
{
    struct program *program = programs_add(&options->programs);
    program->ranks = 0;
    optind = 0; // with the call that follows, it makes getopt start afresh
    getopt_long_only(1, argv, "+:", known, NULL);
    while (take_option(options, given, argc, argv))
        ;
    words_free(&given->of_program);
    int next = optind;
    while (next < argc && strcmp(argv[next], ":") != 0)
        words_add(&program->arguments, argv[next++]);
    if (program->arguments.count == 0 && !options->adopt && !options->checkpoints.restart)
        errx(EXIT_USAGE, "no program to run; try `mpiexec -n 2 PROGRAM` or `mpiexec --help`");
    return next;
}

// The ranks reject a value that is not one of the setting's choices.
static void start_log(const struct options *options)
{
    const char *text = options_variable(options, "LUCID_LOG");
    scoped char *level = text ? trimmed(text, strlen(text)) : NULL;
    if (level && strcasecmp(level, "debug") == 0)
        log_start("mpiexec");
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.bind_to = binding_rule_named("auto")};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    words_add(&options->hosts.names, host);
    struct given given = {0};
    for (int next = 0; next < argc;)
        next += parse_program(options, &given, argc - next, argv + next);
    words_free(&given.of_job);
    start_log(options);
    // An adopted program is already running, and these variables were not for it.
    if (!options->adopt)
        requests_read_environment(options);
    if (options->requests[TOPIC_TIMEOUT].value)
        options->timeout = request_time_limit(&options->requests[TOPIC_TIMEOUT]);
    hosts_choose(options);
}
