// Simulated processes that send to each other through the real shared-memory transport.
#pragma once

#include "checker/model.h"

enum { PROCESSES = 11, PAYLOAD_RING_BYTES = 1024 };

// Message sizes, by where the data travels.
enum { IN_CELL = 8, IN_PAYLOAD = 72, LARGEST_PAYLOAD = PAYLOAD_RING_BYTES / 4 };

enum waiting {
    SPIN,           // polls for ever
    SPIN_AND_SWEEP, // also sweeps one ring at a time, as a program that calls MPI_Test does
    // Sleeps after each poll that finds nothing. Stores may stay invisible for any length of time,
    // so a wake-up may be missed, and the sleep's time limit must make up for it.
    SLEEP,
    // The same with no time limit, under the assumption that mailbox.h states: a store becomes
    // visible while the sleeper lingers, if its sender missed the announcement. That is modelled by
    // one seq_cst fence for the lingering, and one for the compiler fence in the sender.
    SLEEP_UNTIL_WOKEN,
};

// A step of waiting that is left out, to see whether the checker notices.
enum omission { OMIT_NOTHING, OMIT_SWEEP, OMIT_LINGERING, OMIT_LAST_POLL, OMIT_WAKE_CALL };

struct job_options {
    int cells; // of each ring
    enum waiting waiting;
    bool may_overflow; // a sender continues in new memory as soon as its ring is full
    bool share_a_bit;  // all senders use the same bit of the doorbell
    bool has_threads;  // processes lock their channel, as under MPI_THREAD_MULTIPLE
    enum omission omission;
};

// What the threads have done in any execution. It shows that a scenario tests what it is meant to.
enum {
    USED_BATON = 1,
    USED_TRAY = 2,
    FILLED_RING = 4,
    OVERFLOWED = 8,
    STOPPED_POLLING = 16,
    WOKE_SLEEPER = 32,
};
extern unsigned paths_taken;

// The number of rings that a receiver polls.
extern const int polled_rings;

void start_job(struct job_options options);
// The calls below then act as this process.
void become(int process);

void send_to(int process, int bytes);
// Sends one message as several packets, as the rendezvous protocol does.
void send_in_parts(int process, int parts, int bytes_each);
// Waits until so many packets in all have come from the process. Each packet is checked to be the
// next one in order, with the right bytes.
void await_total(int process, int packets);
// Waits for so many more packets than earlier calls have waited for.
void receive_from(int process, int packets);

// The name of a shared atomic word, for traces and weakenings; NULL for others.
const char *name_of_word(const void *word);
