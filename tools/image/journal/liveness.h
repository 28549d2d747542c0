// Makes sure that a job is not restarted beside itself.
#pragma once

#include "history.h"

// Gives up if the job that writes this journal is still running. If it is ending, waits for that.
void await_end_of_job(struct journal_place place);
