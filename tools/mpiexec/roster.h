// Tells the process that saves the job who is in it at this moment.
#pragma once

#include <stdbool.h>

// In the worker. The caller frees it.
struct roster *roster_ask(int line);
// In the keeper. Returns false if the worker has gone instead of asking.
bool roster_answer(int line);

bool roster_is_ending(void);
