// Info objects, and the calls on them.
#include "object/info.h"

#include "object/error.h"
#include "object/info_api.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct info {
    struct object object;
    char **entries; // each is a key, a '\0' and a value
    int count, room;
};

static struct lock lock = LOCK_INIT(object);

static void destroy(struct object *object)
{
    struct info *info = (struct info *)object;
    for (int i = 0; i < info->count; i++)
        free(info->entries[i]);
    free(info->entries);
}

struct object_class info_class =
    OBJECT_CLASS(struct info, "info object", .destroy = destroy, .pool.for_any_thread = true);

// MPI_INFO_ENV is empty until MPI starts.
before_main static void predefine_environment(void)
{
    static struct info environment;
    object_predefine(&environment, &info_class, MPI_INFO_ENV);
}

static const char *value_of(const char *entry)
{
    return entry + strlen(entry) + 1;
}

// The key's index, or `count` if the key is absent. The lock is held.
static int place_of(const struct info *info, const char *key)
{
    int place = 0;
    while (place < info->count && strcmp(info->entries[place], key) != 0)
        place++;
    return place;
}

// The lock is held.
static int store(struct info *info, const char *key, const char *value)
{
    const int place = place_of(info, key);
    if (place == info->room) {
        const int room = 2 * info->room + 8;
        char **entries = reallocarray(info->entries, room, sizeof *entries);
        if (!entries)
            return error_no_memory();
        info->entries = entries;
        info->room = room;
    }
    char *entry;
    if (asprintf(&entry, "%s%c%s", key, '\0', value) < 0)
        return error_no_memory();
    if (place == info->count)
        info->count++;
    else
        free(info->entries[place]);
    info->entries[place] = entry;
    return MPI_SUCCESS;
}

static int check_key(const char *key)
{
    const size_t length = strlen(key);
    if (length && length < MPI_MAX_INFO_KEY)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_INFO_KEY, "key \"%.40s\" has %zu characters; it must have 1 to %d",
                     key, length, MPI_MAX_INFO_KEY - 1);
}

int info_set(struct info *info, const char *key, const char *value)
{
    TRY(check_key(key));
    if (strlen(value) >= MPI_MAX_INFO_VAL)
        return error_set(MPI_ERR_INFO_VALUE,
                         "the value of \"%s\" has %zu characters; it must have at most %d", key,
                         strlen(value), MPI_MAX_INFO_VAL - 1);
    WITH_LOCK_ALWAYS(&lock);
    return store(info, key, value);
}

int info_set_flag(struct info *info, const char *key, bool value)
{
    return info_set(info, key, value ? "true" : "false");
}

int info_set_number(struct info *info, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    return info_set(info, key, text);
}

int info_merge(struct info *to, const struct info *from)
{
    WITH_LOCK_ALWAYS(&lock);
    for (int i = 0; from && i < from->count; i++)
        TRY(store(to, from->entries[i], value_of(from->entries[i])));
    return MPI_SUCCESS;
}

int info_copy(const struct info *info, struct info **copy)
{
    struct info *made = object_create(&info_class);
    const int error = made ? info_merge(made, info) : error_no_memory();
    if (error)
        object_release(made);
    else
        *copy = made;
    return error;
}

bool info_get(const struct info *info, const char *key, char value[MPI_MAX_INFO_VAL])
{
    if (!info)
        return false;
    WITH_LOCK_ALWAYS(&lock);
    const int place = place_of(info, key);
    const bool found = place < info->count;
    if (found)
        snprintf(value, MPI_MAX_INFO_VAL, "%s", value_of(info->entries[place]));
    return found;
}

bool info_get_word(const struct info *info, const char *key, char value[MPI_MAX_INFO_VAL])
{
    if (!info_get(info, key, value))
        return false;
    const char *from = value + strspn(value, " \t\r\n");
    size_t length = strlen(from);
    while (length && isspace((unsigned char)from[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++)
        value[i] = (char)tolower((unsigned char)from[i]);
    value[length] = '\0';
    return true;
}

bool info_get_flag(const struct info *info, const char *key, bool *value)
{
    char word[MPI_MAX_INFO_VAL];
    if (!info_get_word(info, key, word) ||
        (strcmp(word, "true") != 0 && strcmp(word, "false") != 0))
        return false;
    *value = word[0] == 't';
    return true;
}

bool info_get_number(const struct info *info, const char *key, int64_t *value)
{
    char word[MPI_MAX_INFO_VAL], *end;
    if (!info_get_word(info, key, word))
        return false;
    errno = 0;
    const int64_t number = strtoll(word, &end, 10);
    if (errno || end == word || *end)
        return false;
    *value = number;
    return true;
}

int info_take_flags(struct info *to, const struct info *from, const char *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool value = false;
        if (!info_get_flag(from, keys[i], &value))
            info_get_flag(to, keys[i], &value);
        TRY(info_set_flag(to, keys[i], value));
    }
    return MPI_SUCCESS;
}

void string_copy_out(const char *text, int *room, char *out)
{
    if (*room > 0)
        snprintf(out, *room, "%s", text);
    *room = (int)strlen(text) + 1;
}

int lu_info_free(struct info **info)
{
    if (object_is_predefined(*info))
        return error_set(MPI_ERR_INFO, "info is MPI_INFO_ENV, which cannot be freed");
    object_release(*info);
    *info = NULL;
    return MPI_SUCCESS;
}

int lu_info_delete(struct info *info, const char *key)
{
    TRY(check_key(key));
    WITH_LOCK_ALWAYS(&lock);
    const int place = place_of(info, key);
    if (place == info->count)
        return error_set(MPI_ERR_INFO_NOKEY, "key is \"%s\", which the info does not hold", key);
    char **entry = &info->entries[place];
    free(*entry);
    memmove(entry, entry + 1, (--info->count - place) * sizeof *entry);
    return MPI_SUCCESS;
}

int lu_info_get_string(struct info *info, const char *key, int *buflen, char *value, int *flag)
{
    TRY(check_key(key));
    char text[MPI_MAX_INFO_VAL];
    *flag = info_get(info, key, text);
    if (*flag)
        string_copy_out(text, buflen, value);
    return MPI_SUCCESS;
}

int lu_info_get(struct info *info, const char *key, int valuelen, char *value, int *flag)
{
    int room = (int)min64(valuelen, MPI_MAX_INFO_VAL) + 1;
    return lu_info_get_string(info, key, &room, value, flag);
}

int lu_info_get_valuelen(struct info *info, const char *key, int *valuelen, int *flag)
{
    int room = 0;
    TRY(lu_info_get_string(info, key, &room, NULL, flag));
    if (*flag)
        *valuelen = room - 1;
    return MPI_SUCCESS;
}

int lu_info_get_nkeys(struct info *info, int *nkeys)
{
    WITH_LOCK_ALWAYS(&lock);
    *nkeys = info->count;
    return MPI_SUCCESS;
}

int lu_info_get_nthkey(struct info *info, int n, char *key)
{
    WITH_LOCK_ALWAYS(&lock);
    if (n >= info->count)
        return error_set(MPI_ERR_ARG, "n is %d; it must be below the number of keys, %d", n,
                         info->count);
    snprintf(key, MPI_MAX_INFO_KEY, "%s", info->entries[n]);
    return MPI_SUCCESS;
}
