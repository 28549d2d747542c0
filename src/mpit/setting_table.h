// What each setting is, and reading them from the environment. The command `lucid` uses this too.
#pragma once

#include "names.h"
#include "settings.h"

#include <stdio.h>

enum setting_unit { UNIT_NUMBER, UNIT_BYTES, UNIT_TIME, UNIT_SWITCH, UNIT_CHOICE, UNIT_TEXT };

enum { TEXT_ROOM = 4096 };

struct setting {
    const char *name; // starts with "lucid_"
    const char *description;
    enum category category;
    enum setting_unit unit;
    bool freezes;
    bool is_algorithm; // all processes must agree on it
    bool per_communicator;
    int64_t least, most; // of a number
    const char *choices; // of anything else
    _Atomic int64_t *value;
};

extern const struct setting setting_table[];
extern const int setting_count;

bool setting_allows(const struct setting *setting, int64_t value);

// False if it is too long, or there is no memory for it.
bool setting_store_text(const struct setting *setting, const char *text, size_t length);

// As one would type them.
void setting_print_value(FILE *out, const struct setting *setting);
void setting_print_allowed(FILE *out, const struct setting *setting);
// The setting of "NAME=VALUE", or NULL.
const struct setting *setting_named_by(const char *variable);

// These return NULL, or a sentence about the first bad value, which lasts until the next call.

// Takes in the settings file, and every LUCID_ variable that names a setting.
const char *settings_read(char *const *environment);
const char *settings_read_file(const char *path);
// Takes in its "NAME=VALUE".
const char *setting_read(const struct setting *setting, const char *variable);

// Whether "NAME=VALUE" starts like a setting and is none; then `nearest` is the most similar name.
bool setting_is_mistyped(const char *variable, char nearest[NAME_ROOM]);
