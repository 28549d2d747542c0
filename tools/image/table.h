// Growable arrays, called tables. A table that is all zeros is empty. Since `items` comes first, a
// table can be declared `scoped` (common/scoped.h).
#pragma once

#include "common.h"

#include <stdlib.h>

#define TABLE_OF(type)      \
    struct {                \
        type *items;        \
        size_t count, room; \
    }

static inline void *table_grow(void *items, size_t *count, size_t *room, size_t more, size_t size)
{
    if (!items || *count + more > *room) {
        *room = *count + more + *count / 2 + 1;
        items = checked(reallocarray(items, *room, size));
    }
    memset((char *)items + *count * size, 0, more * size);
    *count += more;
    return items;
}

// Adds `more` zeroed items, and gives the first. Older pointers into the table become invalid.
#define table_add(table, more)                                                                  \
    ((table).items =                                                                            \
         table_grow((table).items, &(table).count, &(table).room, more, sizeof *(table).items), \
     &(table).items[(table).count - (more)])

#define table_for_each(item, table)                        \
    for (__typeof__(*(table).items) *item = (table).items; \
         (table).count && item < (table).items + (table).count; item++)

// Removes each `item` for which the condition is false, and keeps the order of the rest.
#define table_keep_if(item, table, condition)   \
    do {                                        \
        size_t kept_ = 0;                       \
        table_for_each (item, table)            \
            if (condition)                      \
                (table).items[kept_++] = *item; \
        (table).count = kept_;                  \
    } while (0)

// The result of a comparison function for qsort, from two numbers.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define table_sort(table, compare) \
    ((table).count ? qsort((table).items, (table).count, sizeof *(table).items, compare) : (void)0)
#define table_search(key, table, compare)                                                       \
    ((table).count ? bsearch(key, (table).items, (table).count, sizeof *(table).items, compare) \
                   : NULL)
