// What a job is to run, as the command line or a spawn order gives it.
#include "programs.h"

#include "boot/protocol.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct program *programs_add(struct programs *programs)
{
    programs->items = checked(
        reallocarray(programs->items, (size_t)programs->count + 1, sizeof *programs->items));
    programs->items[programs->count] = (struct program){.ranks = 1};
    return &programs->items[programs->count++];
}

static bool add_field(struct programs *programs, char kind, const char *value)
{
    if (kind == BOOT_ORDER_PROGRAM) {
        long ranks = strtol(value, NULL, 10);
        programs_add(programs)->ranks = (int)ranks;
        return ranks >= 0 && ranks <= INT_MAX;
    }
    if (programs->count == 0)
        return false;
    struct program *program = &programs->items[programs->count - 1];
    if (kind == BOOT_ORDER_ARGUMENT)
        words_add(&program->arguments, value);
    else if (kind == BOOT_ORDER_VARIABLE)
        words_add(&program->environment, value);
    else if (kind == BOOT_ORDER_DIRECTORY && !program->directory)
        program->directory = format("%s", value);
    else
        return false;
    return true;
}

bool programs_read(struct programs *programs, int order)
{
    FILE *file = checked(fdopen(order, "r"));
    rewind(file);
    char *field = NULL;
    size_t room = 0;
    bool valid = true;
    while (valid && getdelim(&field, &room, '\0', file) > 0)
        valid = add_field(programs, field[0], field + 1);
    free(field);
    fclose(file);
    for (int i = 0; i < programs->count; i++)
        valid &= programs->items[i].arguments.count > 0;
    return valid;
}

long programs_ranks(const struct programs *programs)
{
    long ranks = 0;
    for (int i = 0; i < programs->count; i++)
        ranks += programs->items[i].ranks;
    return ranks;
}

void programs_free(struct programs *programs)
{
    for (int i = 0; i < programs->count; i++) {
        free(programs->items[i].directory);
        words_free(&programs->items[i].arguments);
        words_free(&programs->items[i].environment);
    }
    free(programs->items);
}
