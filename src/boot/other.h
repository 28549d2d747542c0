// Starting under another launcher than ours: Slurm's, MPICH's or Open MPI's.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LARGEST_VALUE = 256 };

// What PMI-1 and PMIx have in common. A call that fails returns false.
struct other_launcher {
    const char *description; // for the log: the protocol, and how it was recognized
    // Sets the rank, size and appnum in `boot`. Returns NULL, or a sentence that says what is
    // wrong.
    const char *(*start)(void);
    // Gives each rank a number that those on the same host share.
    bool (*find_hosts)(int32_t *hosts);
    // What a rank has put, others can get after the next fence, which all ranks take part in.
    bool (*put)(const char *key, const void *value, size_t bytes);
    bool (*fence)(void);
    bool (*get)(int rank, const char *key, void *value, size_t bytes);
    void (*finish)(void);
    void (*abort)(int status);
};

extern const struct other_launcher pmi_launcher, pmix_launcher;
// NULL unless one started this process.
extern const struct other_launcher *other_launcher;

// A `find_hosts` by the name of each rank's host, which is padded with zeros.
bool number_hosts(int32_t *hosts, bool (*name_host)(int rank, char name[HOST_NAME_MAX]));

// Copies a value from rank 0 to all ranks, which call this together.
bool other_launcher_broadcast(const char *key, void *value, size_t bytes);

// Whether the environment shows such a launcher.
bool other_launcher_is_there(void);
// Fills in `boot`. Returns NULL, or a sentence that says what is wrong.
const char *other_launcher_join(void);

// Waits until all ranks have come here, if they use the network, and tells the launcher that they
// may end. It answers no more questions after that.
void other_launcher_leave(void);
void other_launcher_abort(int status);
// Prints the reason and has the launcher end the job. For the threads that watch other ranks.
void other_launcher_end_job(const char *reason);
