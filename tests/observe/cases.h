// For a test program that holds several cases, of which its argument selects one.
#pragma once

#include "check.h"

struct named_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function)      \
    {                       \
#function, function \
    }

// The list ends with an empty case.
static inline const struct named_case *case_named(const struct named_case *cases, const char *name)
{
    CHECK(name);
    while (cases->name && strcmp(cases->name, name) != 0)
        cases++;
    CHECK(cases->run);
    return cases;
}
