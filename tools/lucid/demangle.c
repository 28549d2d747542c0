// Asks the C++ runtime what a symbol stands for.
#include "demangle.h"

#include "common.h"

#include <string.h>

char *cxa_demangle(const char *symbol, char *room, size_t *length,
                   int *status) __asm__("__cxa_demangle");

char *demangled(const char *symbol)
{
    // It would take a function named f for the type float.
    char *name = strncmp(symbol, "_Z", 2) == 0 ? cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    return name ? name : format("%s", symbol);
}
