// lucid finish: writes the report, the trace and the results of --check from what a job has
// recorded so far. mpiexec runs it once the ranks have ended, as does a program with no launcher.
#include "commands.h"
#include "lucid/live/snapshot.h"
#include "lucid/report/report.h"
#include "lucid/trace/trace.h"

#include <err.h>
#include <string.h>

enum { SUMMARY_ROWS = 8, MOST_MISTAKES = 20 };

static void print_site(FILE *out, const struct recording *recording, uint64_t id)
{
    const struct site *site = site_with_id(recording, id);
    json_auto_t *source = site ? describe_site(site) : NULL;
    scoped char *call = format_call(source);
    fputs(site ? call : "a call", out);
}

static char *format_mistake(const struct recording *recording, const struct mistake_record *mistake,
                            const char *pattern)
{
    char *text = NULL;
    size_t length;
    FILE *out = checked(open_memstream(&text, &length));
    for (const char *next = pattern; *next; next++) {
        if (*next == '$' && (next[1] == '1' || next[1] == '2'))
            print_site(out, recording, mistake->sites[*++next - '1']);
        else
            fputc(*next, out);
    }
    fclose(out);
    return text;
}

// Prints each pair of source lines once, for all ranks. Returns whether there were mistakes.
static bool print_mistakes(const struct recording *recording)
{
    json_auto_t *mistakes = json_object();
    for_each_thread (thread, recording) {
        for (const struct mistake_record **each = thread->mistakes; *each; each++) {
            const struct mistake_record *mistake = *each;
            scoped char *places = format_mistake(recording, mistake, "$1 $2");
            scoped char *text = format_mistake(recording, mistake, mistake->text);
            json_t *sum = object_at(mistakes, places);
            if (!json_object_size(sum))
                set_text(sum, "text", text);
            add_integer(sum, "count", mistake->count);
        }
    }
    const char *places;
    json_t *sum;
    size_t printed = 0;
    json_object_foreach (mistakes, places, sum) {
        if (printed++ == MOST_MISTAKES) {
            warnx("check: and %zu more mistakes", json_object_size(mistakes) - MOST_MISTAKES);
            break;
        }
        if (integer_at(sum, "count") > 1)
            warnx("check: %s (%lld times)", string_at(sum, "text"), integer_at(sum, "count"));
        else
            warnx("check: %s", string_at(sum, "text"));
    }
    return printed;
}

// If the file cannot be written, this prints the summary instead.
static bool finish_report(const struct recording *recording, const char *path)
{
    json_auto_t *report = report_build(recording);
    const bool wants_summary = strcmp(path, "-") == 0;
    const bool is_written = !wants_summary && report_write(path, report);
    if (!is_written)
        report_print(stderr, report, SUMMARY_ROWS);
    return wants_summary || is_written;
}

static void warn_of_missing_ranks(const struct recording *recording)
{
    json_auto_t *missing = json_array();
    for (int rank = 0; rank < recording->ranks; rank++)
        if (!recording->rank_records[rank])
            json_array_append_new(missing, json_integer(rank));
    scoped char *names = name_ranks(missing);
    if (json_array_size(missing))
        warnx("nothing is known of %s: a rank records only if it starts MPI with the setting, and "
              "a lost host's records are lost",
              names);
}

int finish_command(int argc, char **argv)
{
    offer_help(
        argc, argv,
        "Usage: lucid finish [PID]\n"
        "Write the report or trace that a running job was asked for, as it stands.\n" PID_HELP);
    if (argc > 2)
        errx(EXIT_USAGE, "usage: lucid finish [PID]");
    struct running_job job = job_of_argument(argv[1]);
    struct recording recording = recording_open(&job);
    const bool is_partial = job_is_partly_hidden(&job);
    running_job_close(&job);
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    const char *report = "", *trace = ""; // a setting may be given to only some ranks
    for (int rank = recording.ranks - 1; rank >= 0; rank--) {
        const struct rank_record *rank_record = recording.rank_records[rank];
        report = rank_record && *rank_record->report ? rank_record->report : report;
        trace = rank_record && *rank_record->trace ? rank_record->trace : trace;
    }
    bool succeeded = true;
    if (is_partial && (*report || *trace)) {
        warnx("the job's other hosts are out of reach from here; under this launcher, only "
              "MPI_Finalize writes the report or trace");
        succeeded = false;
    } else {
        warn_of_missing_ranks(&recording);
        succeeded &= !*report || finish_report(&recording, report);
        succeeded &= !*trace || trace_write(&recording, trace);
    }
    succeeded &= !print_mistakes(&recording);
    recording_close(&recording);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
