// The table that describes each setting, and the functions that parse and format their values.
#pragma once

#include "names.h"
#include "values.h"

enum setting_unit { UNIT_NUMBER, UNIT_BYTES, UNIT_TIME, UNIT_SWITCH, UNIT_CHOICE, UNIT_TEXT };

enum { TEXT_ROOM = 4096 };

struct setting {
    const char *name; // starts with "lucid_"
    const char *description;
    enum category category;
    enum setting_unit unit;
    // The setting cannot change once MPI has started.
    bool freezes;
    bool is_algorithm; // all processes must agree on it
    bool per_communicator;
    int64_t initial;     // the default
    int64_t least, most; // of a number
    const char *choices; // of a switch or a choice: a list for names_get
    _Atomic int64_t *value;
};

extern const struct setting setting_table[];
extern const int setting_count;

// For each entry of the table, where it was last set, such as "the environment"; NULL if nowhere.
extern const char *setting_origins[];

// The offset of the setting's value in a struct settings.
static inline size_t setting_offset(const struct setting *setting)
{
    return (const char *)setting->value - (const char *)&settings;
}

bool setting_allows(const struct setting *setting, int64_t value);

void setting_store(const struct setting *setting, int64_t value, const char *origin);
// Stores a copy of the text. Returns false if it is too long, or if memory runs out.
bool setting_store_text(const struct setting *setting, const char *text, size_t length,
                        const char *origin);

// These spell a value, and the allowed values, as a user would type them.
struct setting_words {
    char text[TEXT_ROOM];
};
struct setting_words setting_format(const struct setting *setting, int64_t value);
struct setting_words setting_format_allowed(const struct setting *setting);

// Returns the setting that "NAME=VALUE" names, or NULL.
const struct setting *setting_named_by(const char *variable);

// The next three return NULL, or a message about the first bad value, valid until the next call.

// Applies the settings file, and every LUCID_ variable that names a setting.
const char *settings_read(char *const *environment);
const char *settings_read_file(const char *path);
// Applies one "NAME=VALUE".
const char *setting_read(const struct setting *setting, const char *variable, const char *origin);

// Whether "NAME=VALUE" starts with LUCID_ but is unknown. If so, gives the most similar name.
bool setting_is_mistyped(const char *variable, char nearest[NAME_ROOM]);
