// All that the launcher knows of the library in a process that it saves. It finds the anchor by its
// magic, at the start of a page, and reads and writes it from outside. A saved process may meet a
// newer launcher, so any change here takes a new ANCHOR_VERSION, and support for the old one.
#pragma once

#include "pin.h"

#include <signal.h>

#define ANCHOR_MAGIC "Lucid's anchor."

enum { ANCHOR_VERSION = 2, ANCHOR_ALIGNMENT = 4096 };

// What the library does as `answered` passes each number, in turn and round again.
enum { STEP_PREPARE, STEP_DRAIN_NETWORK, STEP_CLOSE_NETWORK, STEP_GO_ON, STEPS };

// Memory that the program does not want saved.
struct scratch_range {
    struct scratch_range *next;
    uintptr_t start, end;
};

struct restart_news {
    uint64_t launcher; // the name of its socket
    int32_t job;       // in that launcher's numbering
    int32_t unused;
    int64_t nanoseconds_skipped, cycles_skipped; // how far the clocks are from where they were
};

// A checkpoint may cut a read or a write short. The launcher then sends the thread to
// finish_transfer, with the system call for the rest in its registers and this on top of its stack.
struct transfer_frame {
    uint64_t done;          // is added to the result, in which an error counts as 0
    uint64_t resume, stack; // where the first call returns to
    uint64_t arguments[3];  // of that call
};

void finish_transfer(void);

// The launcher puts `entry` in the place of a signal handler, and writes that here; see handlers.c.
// A relay never gets another handler, since the program may have kept its address.
struct signal_relay {
    void (*entry)(int signal, siginfo_t *info, void *context);
    void (*handler)(int signal, siginfo_t *info, void *context);
};

enum { RELAYS = 16 };
extern struct signal_relay signal_relays[RELAYS];

// The launcher writes `checkpoints` to `asked`. It stops the process whenever it changes `asked`,
// which wakes a thread that sleeps on it. Only when it calls a checkpoint off may it be unable to.
struct anchor {
    char magic[sizeof ANCHOR_MAGIC];
    struct anchor *self;
    uint64_t version;
    struct pins *pins;
    const int *lifeline;
    struct scratch_range *scratch;
    // Runs in each restored thread while all others are held: first in the main one with the news,
    // and then in the others with NULL. Returns SYS_getpid.
    long (*restarted)(const struct restart_news *news);
    _Atomic uint64_t checkpoints, pause_nanoseconds, bytes_written;
    // How many steps have been asked for, and done.
    _Atomic uint32_t asked, answered;
    _Atomic uint32_t listening; // a thread waits for `asked` to change
    _Atomic uint32_t restarts;
    // From version 2 on.
    void (*finish_transfer)(void);
    struct signal_relay *relays;
};

extern struct anchor anchor;

// Where MPIX_Checkpoint waits for the launcher, which writes `done` last.
struct checkpoint_answer {
    char problem[400]; // empty if the checkpoint is safe
    _Atomic uint32_t done;
};
