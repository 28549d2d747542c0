// Tells the process that saves the job who is in it at this moment.
#pragma once

#include "image/report.h"

#include <stdbool.h>

// In the worker: a struct roster, or in the root's a struct census. The caller frees it.
void *roster_ask(int line, enum report_kind which);
// In the keeper.
void roster_answer(int line, enum report_kind which, bool is_ending);
