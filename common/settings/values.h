// The current value of each setting in settings.def, and of each collective's algorithm.
#pragma once

#include "common/compiler.h"

enum collective {
#define COLLECTIVE(name, ...) COLLECTIVE_##name,
#include "collectives.def"
#undef COLLECTIVE
    COLLECTIVES
};

enum { MOST_ALGORITHMS = 8 };

#define COLLECTIVE(name, ...)                                 \
    enum name##_algorithm{__VA_ARGS__, ALGORITHMS_OF_##name}; \
    _Static_assert(ALGORITHMS_OF_##name - MOST_ALGORITHMS <= 0, "raise MOST_ALGORITHMS");
#include "collectives.def"
#undef COLLECTIVE

#define SETTING(...)
#define CHOICE(name, category, when, description, ...) enum name##_choice{__VA_ARGS__};
#include "common/settings/settings.def"
#undef SETTING
#undef CHOICE

struct settings {
#define SETTING(name, ...) _Atomic int64_t name;
#define CHOICE SETTING
#include "common/settings/settings.def"
#undef SETTING
#undef CHOICE
    _Atomic int64_t algorithms[COLLECTIVES];
};

extern struct settings settings;

// A tool may change a setting at any moment, so read it once for each decision.
#define setting(name) load_relaxed(&settings.name)

// A TEXT setting holds the address of its text. It is empty if unset.
#define setting_text(name) text_at(setting(name))

static inline const char *text_at(int64_t address)
{
    return address ? (const char *)(intptr_t)address : "";
}
