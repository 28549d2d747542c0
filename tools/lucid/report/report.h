// The report of a job. docs/observing.md describes its members.
#pragma once

#include "lucid/recording/recording.h"

// Later formats may add members. Only a change of meaning takes a new number.
enum { REPORT_FORMAT = 1 };

// report_build.c
json_t *report_build(const struct recording *recording);

// Seconds for each tick of each thread. Threads of one rank work side by side, so each counts for
// its share of the rank's time.
double *thread_weights(const struct recording *recording);

// findings.c: the report has all else.
json_t *find_findings(const struct recording *recording, const json_t *report);

// report_text.c
void report_print(FILE *out, const json_t *report, size_t most_rows);
void report_compare(FILE *out, const json_t *before, const json_t *after);

// report_file.c: the name's ending chooses the form. Returns false after a warning.
bool report_write(const char *path, const json_t *report);
