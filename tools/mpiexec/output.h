// Copies the ranks' output to the launcher's, a whole line at a time. Threads do it, so that a
// slow reader holds up the ranks that print but never the launcher's own work.
#pragma once

#include <stdbool.h>

// Returns a descriptor that is readable when output_check has news.
int output_start(void);

// Makes a rank's pipes; `ends` gets its standard output and error, which the caller closes.
// `tag` starts each line. The unfinished lines of a rank that `prompts` are the first to be shown.
// Returns false, with errno set, if descriptors have run out.
bool output_open(const char *tag, bool prompts, int ends[2]);

// Takes a socket on which another node's output (0) or errors (1) come, tagged already. It is read
// to its end, and stays open.
void output_adopt(int which, int socket);

// Whether standard output and error go to one place.
bool output_is_merged(void);

// Says that the writers have all gone. `end_line` leaves standard error at the start of a line.
void output_finish(bool end_line);

// Returns whether everything is written. `error` gets the errno of a failed write, or 0.
bool output_check(int *error);
