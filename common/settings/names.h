// The categories, and the lists of names that enumerations are made of.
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
// In small letters; a list in capitals loses the prefix that its first name ends with.
void names_get(const char *list, int index, char name[NAME_ROOM]);
