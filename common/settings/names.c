// Splits the comma-separated lists of names from which enumerations are made.
#include "names.h"

#include <assert.h>
#include <string.h>

int names_count(const char *list)
{
    int count = 1;
    for (; *list; list++)
        count += *list == ',' && list[1];
    return count;
}

static bool is_capital(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static size_t prefix_length(const char *list)
{
    const char *last = is_capital(*list) ? memrchr(list, '_', strcspn(list, ",")) : NULL;
    return last ? last + 1 - list : 0;
}

void names_get(const char *list, int index, char name[NAME_ROOM])
{
    assert(index >= 0 && index < names_count(list));
    const char *item = list;
    for (int i = 0; i < index; i++)
        item = strchr(item, ',') + 1;
    item += strspn(item, " ") + prefix_length(list);
    const int64_t length = min64((int64_t)strcspn(item, ", "), NAME_ROOM - 1);
    for (int i = 0; i < length; i++)
        name[i] = (char)(is_capital(item[i]) ? item[i] - 'A' + 'a' : item[i]);
    name[length] = '\0';
}
