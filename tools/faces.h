// Making a program load Lucid, whichever MPI library it was built for.
#pragma once

#include "common.h"

#include <stdbool.h>

#define ABI_NAMES "auto, mpich, openmpi, standard or none"

// The ABI's name as we spell it. Ends the command if there is no such ABI.
const char *abi_named(const char *text);
// The ABI of a library with this file name; NULL if it is none that Lucid stands in for.
const char *abi_of_library(const char *name);

// Looks for a program only in the PATH of the environment. Otherwise it is like find_program.
char *search_path(const char *name, const struct words *environment, const char *directory);
// The file that execvp would run, from that directory (or NULL). The caller frees it; NULL if none.
char *find_program(const char *name, const struct words *environment, const char *directory);

// Sets the loader's variables for a command, as the environment's LUCID_ABI says.
// Returns NULL, or why the program cannot run on Lucid.
const char *faces_arrange(char *const *words, struct words *environment, const char *directory);
// The same, for a program that has been found.
const char *faces_arrange_for(const char *file, char *const *arguments, struct words *environment,
                              const char *directory);
