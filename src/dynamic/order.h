// Turns the arguments of a spawn into an order for the launcher.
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

// Checks a program and appends it to the order. `ranks` gets how many of it will start.
int order_add(FILE *order, const struct spawn_program *program, int *ranks);
