// Info objects: keys and values, in the order in which the keys were first set.
//
// Whatever only reads an info takes NULL as an empty one. Free one with object_release.
#pragma once

#include "object/object.h"

struct info;

extern struct object_class info_class;

// A new info with the same contents; given NULL, an empty one.
int info_copy(const struct info *info, struct info **copy);
// Sets every key of `from` in `to`.
int info_merge(struct info *to, const struct info *from);

int info_set(struct info *info, const char *key, const char *value);
int info_set_flag(struct info *info, const char *key, bool value);
int info_set_number(struct info *info, const char *key, int64_t value);

// Each returns whether the key is there, and leaves `value` alone if it is not.
bool info_get(const struct info *info, const char *key, char value[MPI_MAX_INFO_VAL]);
// These read a hint as people type it, in any case and with spaces around it. A value that makes
// no sense counts as absent, since hints may be ignored.
bool info_get_word(const struct info *info, const char *key, char value[MPI_MAX_INFO_VAL]);
bool info_get_flag(const struct info *info, const char *key, bool *value);
bool info_get_number(const struct info *info, const char *key, int64_t *value);

// Hands out a string as MPI_Info_get_string and its kin do: at most `*room` bytes with the
// terminator; then `*room` is what the whole of it needs.
void string_give(const char *text, int *room, char *out);
