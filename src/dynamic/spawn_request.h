// Writes the arguments of MPI_Comm_spawn as a request to the launcher. Private to this folder.
#pragma once

#include "object/info.h"

#include <stdio.h>

// One program of a spawn, as the root gave it.
struct spawn_program {
    const char *command;
    char **argv; // may be NULL
    int maxprocs;
    const struct info *info;
};

// Checks a program and appends it to the request. Sets `ranks` to the number that will start.
int spawn_request_add(FILE *request, const struct spawn_program *program, int *ranks);
