// The journals that a recorder writes. A job has one in each directory that it has been saved to,
// so that no directory depends on another. Any thread may call.
#pragma once

#include "request.h"

#include <sys/types.h>

#define SWEEP_PERIOD (200 * MILLISECOND)

// How many directories of one job can have their files rolled back: those used last.
enum { MOST_JOURNALS = 64 };

bool journals_exist(void);
// Whether any has ever been begun here.
bool journals_have_begun(void);

// Each takes a request of its kind.
struct reply journals_begin(const struct request *request, int part);
void journals_cancel(const struct request *request, int part);
struct reply journals_record(const struct request *request);
int journals_sync(void);
void journals_resume(void);
// Has the piped input logged in each.
int journals_log_input(void);

// These are due once in each SWEEP_PERIOD. The first shows that the job is alive, by the time of
// the records file, and never waits for other calls. The second syncs the records, and sweeps.
void journals_heartbeat(void);
void journals_sweep(const pid_t *roots);

// As journal_close. From then on, all announcements get EPIPE.
void journals_close(bool has_ended);
