// lucid report, and the reading and writing of report files.
#include "lucid/commands.h"
#include "report.h"

#include <err.h>
#include <getopt.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ROWS = 64, MOST_RANKS = 1 << 24 };

extern const char report_page[];
__asm__(".pushsection .rodata\nreport_page: .incbin \"" REPORT_PAGE "\"\n.byte 0\n.popsection");

// Each < is escaped, so that no text of the user's can close the element that holds the data.
static void write_page(FILE *out, const json_t *report)
{
    static const char mark[] = "REPORT_GOES_HERE";
    const char *place = strstr(report_page, mark);
    fwrite(report_page, 1, place - report_page, out);
    scoped char *data = checked(json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(9)));
    for (const char *next = data; *next; next++)
        *next == '<' ? fputs("\\u003c", out) : putc_unlocked(*next, out);
    fputs(place + strlen(mark), out);
}

static bool is_page(const char *path)
{
    return has_ending(path, ".html") || has_ending(path, ".htm");
}

bool report_write(const char *path, const json_t *report)
{
    FILE *out = fopen(path, "we");
    if (out && has_ending(path, ".json"))
        write_document(out, report);
    else if (out && is_page(path))
        write_page(out, report);
    else if (out)
        report_print(out, report, MOST_ROWS);
    return close_written(out, path);
}

// A file may come from anywhere, so its text is made printable again.
static json_t *made_printable(json_t *value)
{
    if (json_is_string(value)) {
        scoped char *text = printable(json_string_value(value));
        return json_string(text);
    }
    json_t *copy = json_is_object(value)  ? json_object()
                   : json_is_array(value) ? json_array()
                                          : NULL;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        scoped char *name = printable(key);
        json_object_set_new(copy, name, made_printable(member));
    }
    for_each_item (item, value)
        json_array_append_new(copy, made_printable(item));
    return copy ? copy : json_incref(value);
}

// Each of `members` is a type letter (s: string, i: count, r: rank, f: amount) and then a name.
static void check_members(const char *path, const json_t *report, const char *where,
                          const json_t *row, const char *const *members)
{
    for (; *members; members++) {
        const char kind = **members, *name = *members + 1;
        const json_t *value = json_object_get(row, name);
        const bool is_amount = json_is_number(value) && json_number_value(value) >= 0;
        const bool is_count = is_amount && json_is_integer(value);
        const bool is_rank = is_count && json_integer_value(value) < integer_at(report, "ranks");
        if (kind == 's'   ? json_is_string(value)
            : kind == 'f' ? is_amount
            : kind == 'i' ? is_count
                          : is_rank)
            continue;
        errx(EXIT_FAILURE, "%s is a damaged report: in \"%s\", \"%s\" must be %s", path, where,
             name,
             kind == 's'   ? "text"
             : kind == 'r' ? "one of the ranks"
                           : "a number, 0 or more");
    }
}

static void check_lists(const char *path, const json_t *report)
{
    static const char *const lists[][8] = {
        {"traffic", "rfrom", "rto", "imessages", "ibytes"},
        {"findings", "skind", "stext", "sremedy", "fseconds"},
        {"times", "rrank", "fcomputing_seconds", "fmpi_seconds", "fwaiting_seconds"},
        {"places", "scall", "splace", "icount", "fseconds", "fwaiting_seconds", "ibytes"},
        {"communicators", "sname", "imessages", "ibytes"},
        {"sizes", "ileast_bytes", "imost_bytes", "imessages"},
        {"algorithms", "scollective", "salgorithm", "icount"},
        {"locks", "slock", "iwaits", "fseconds"},
        {"settings", "sname", "svalue", "sdefault"},
    };
    for (size_t i = 0; i < length_of(lists); i++) {
        const json_t *list = json_object_get(report, lists[i][0]);
        if (!json_is_array(list) && (list || i == 0)) // all but the first may be absent
            errx(EXIT_FAILURE, "%s is a damaged report: \"%s\" must be a list", path, lists[i][0]);
        for_each_item (row, list)
            check_members(path, report, lists[i][0], row, lists[i] + 1);
    }
}

static void check_report(const char *path, const json_t *report)
{
    const long long version = integer_at(report, "format"), ranks = integer_at(report, "ranks");
    if (version > REPORT_FORMAT)
        errx(EXIT_FAILURE, "%s has format %lld, and this Lucid reads up to %d; use a newer one",
             path, version, REPORT_FORMAT);
    json_t *calls = json_object_get(report, "calls"), *call;
    if (version < 1 || ranks < 1 || ranks > MOST_RANKS || !json_is_object(calls))
        errx(EXIT_FAILURE,
             "%s is not a report, or is damaged: it needs a valid \"format\", "
             "\"ranks\" and \"calls\"",
             path);
    const char *name;
    json_object_foreach (calls, name, call)
        check_members(path, report, name, call,
                      (const char *[]){"icount", "fseconds", "ibytes", NULL});
    check_lists(path, report);
}

static json_t *report_read(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        err(EXIT_FAILURE, "cannot read %s", path);
    const int first = getc(file);
    if (first == 0xef) // an editor's byte order mark
        getc(file), getc(file);
    else
        ungetc(first, file);
    json_error_t error;
    json_auto_t *raw = json_loadf(file, 0, &error);
    if (ferror(file))
        err(EXIT_FAILURE, "cannot read %s", path);
    fclose(file);
    if (!raw)
        errx(EXIT_FAILURE, "%s is not a JSON report, or is damaged: line %d: %s", path, error.line,
             printable(error.text));
    json_t *report = made_printable(raw);
    check_report(path, report);
    return report;
}

int report_command(int argc, char **argv)
{
    offer_help(
        argc, argv,
        "Usage: lucid report FILE.json [-o FILE | NEW.html | LATER.json]\n"
        "Print a report that `mpiexec --report` saved, or compare it with a later one.\n\n"
        "  -o, --output FILE  convert it: to a page for .html, JSON for .json, or else text\n");
    static const char usage[] = "usage: lucid report FILE.json [-o FILE.html | LATER.json]";
    const char *output = NULL;
    opterr = 0;
    const struct option known[] = {{"output", required_argument, NULL, 'o'}, {0}};
    for (int code; (code = getopt_long(argc, argv, "o:", known, NULL)) != -1; output = optarg)
        if (code != 'o')
            errx(EXIT_USAGE, usage);
    int files = argc - optind;
    if (files == 2 && !output && is_page(argv[optind + 1])) {
        output = argv[optind + --files];
        if (access(output, F_OK) == 0)
            errx(EXIT_USAGE, "%s is a page, and only JSON can be compared; to replace it, give -o",
                 output);
    }
    if (files < 1 || files > (output ? 1 : 2))
        errx(EXIT_USAGE, usage);
    json_auto_t *report = report_read(argv[optind]);
    json_auto_t *later = files == 2 ? report_read(argv[optind + 1]) : NULL;
    if (output)
        return report_write(output, report) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (later)
        report_compare(stdout, report, later);
    else
        report_print(stdout, report, MOST_ROWS);
    return EXIT_SUCCESS;
}
