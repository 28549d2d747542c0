// MPI_T's categories, and the comma-separated lists of names from which enumerations are made.
#pragma once

#include "common/compiler.h"

enum category {
#define CATEGORY(name, ...) CATEGORY_##name,
#include "categories.def"
#undef CATEGORY
    CATEGORIES
};

enum { NAME_ROOM = 64 };

// A list is the text of a macro's arguments: "source, tag" or "MUTEX_FUTEX, MUTEX_FAIR".
int names_count(const char *list);
// Gets a name in lower case. A list in capitals loses its common prefix: "futex", "fair".
void names_get(const char *list, int index, char name[NAME_ROOM]);
// Returns the index of the name that the text spells, in any letter case, or -1.
int names_find(const char *list, const char *text, size_t length);
