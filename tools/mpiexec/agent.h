// mpiexec as an agent: it serves one node for the root, and has no command line of its own.
#pragma once

#include "link.h"
#include "options.h"

// In the front process, in place of options_parse: calls the root, and takes on its options and
// surroundings. The standard streams then lead there. Ends the process if it cannot.
void agent_report_for_duty(struct options *options);

// In the keeper.
void agent_start(void);
// NULL once the root has hung up, or is lost.
struct link *agent_link(void);
