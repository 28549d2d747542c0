// Where the library finds the commands that were installed with it.
#pragma once

#include <limits.h>

// A path for posix_spawnp. A program that has the library built in gets the bare name.
void command_locate(const char *name, char path[PATH_MAX]);
