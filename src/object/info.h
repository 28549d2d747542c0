// Info objects: keys and values, in the order in which the keys were first set.
//
// Functions that only read an info accept NULL as an empty one. Free an info with object_release.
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
// These strip surrounding spaces and convert to lower case. A value that cannot be parsed counts as
// absent, since the standard allows a hint to be ignored.
bool info_get_word(const struct info *info, const char *key, char value[MPI_MAX_INFO_VAL]);
bool info_get_flag(const struct info *info, const char *key, bool *value);
bool info_get_number(const struct info *info, const char *key, int64_t *value);

// Sets each of these flags in `to`: to its value in `from`, or else to false if it was not set yet.
int info_take_flags(struct info *to, const struct info *from, const char *const *keys,
                    size_t count);

// Returns a string as MPI_Info_get_string does: copies at most `*room` bytes, terminator included,
// and sets `*room` to the size that the whole string needs.
void string_copy_out(const char *text, int *room, char *out);
