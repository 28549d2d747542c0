// A job on several nodes is saved or restored by one process on each, and these keep in step.
#pragma once

#include "report.h"

// Until this is called, the process works alone and never waits. `socket` leads to its launcher.
void company_join(int socket);
bool has_company(void);

// Waits until all have come this far. Returns NULL, or the obstacle that one of them has brought,
// which lasts until the next call. A tally, if given, becomes that of all.
// Gives up if any other has; it then does so for all that wait here.
const char *company_meet(const char *obstacle, struct tally *tally);

static inline void company_wait(void)
{
    company_meet(NULL, NULL);
}
