// How a save or a restore speaks to the user, and gives up. Each runs in a process of its own.
#pragma once

#include "common/compiler.h"

enum { REPORT_TEXT = 1024 };

// What the nodes of a job add up, or take the largest of.
struct tally {
    uint64_t bytes, pages;
    uint64_t restored, removed, set_aside; // files, at a restart
    int64_t number, pause;
};

enum report_kind {
    REPORT_NOTE,
    REPORT_PROGRESS,
    REPORT_DONE,
    REPORT_FAILED,
    // A restore is about to fail, and its blank processes to die with it.
    REPORT_REFUSAL,
    REPORT_DEATH, // because one of them has been killed
    // These ask the launcher something.
    REPORT_MEETING,
    REPORT_ROSTER,
    REPORT_CENSUS,
    REPORT_RECORDER, // that it start one; the answer is an errno
};

// One message to the launcher, or from it to `lucid checkpoint`. The last is DONE or FAILED.
struct report {
    enum report_kind kind;
    char text[REPORT_TEXT];
    struct tally tally;
};

// Reports go to this socket, and not to the standard error.
void report_to(int socket);
// Progress is shown only on a terminal. Empty text takes it away.
void report_show(const struct report *report);

void note(const char *pattern, ...) printf_like(1, 2);
// Says nothing about work that is quick.
void show_progress(const char *verb, uint64_t done, uint64_t total);

// Such as "1.5 GiB". The text lasts until the fourth call after.
const char *size_text(uint64_t bytes);

// Gives the problem to `failure_handler`, which prints it by default, runs the undoers from the
// last to the first, and ends the process. Only the main thread may call it.
_Noreturn void give_up(const char *pattern, ...) printf_like(1, 2);
extern void (*failure_handler)(const char *problem);
void undo_on_failure(void (*undo)(void));
