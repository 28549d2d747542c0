// The options of other MPI launchers, as people's scripts have them.
#pragma once

#include "options.h"

// Takes the option that `words` starts with, if it is one of those. Returns how many words it used.
int foreign_option_take(struct options *options, char **words);
