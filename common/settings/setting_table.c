// The settings at their defaults, and the table that describes them.
#include "setting_table.h"

#include "common/clock.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

struct settings settings = {
#define SETTING(name, category, unit, when, initial, ...) .name = (initial),
#define CHOICE(...)
#include "common/settings/settings.def"
#undef SETTING
#undef CHOICE
};

#define SAY_NUMBER "."
#define SAY_BYTES ". In bytes."
#define SAY_TIME ". In nanoseconds."
#define SAY_SWITCH "."
#define SAY_TEXT "."
#define SAY_STARTUP " Set it before MPI starts."
#define SAY_LIVE " Set it at any time."
#define FREEZES_STARTUP true
#define FREEZES_LIVE false

#define SETTING(name_, category_, unit_, when, initial_, least_, most_, description_) \
    {.name = "lucid_" #name_,                                                         \
     .description = description_ SAY_##unit_ SAY_##when,                              \
     .category = CATEGORY_##category_,                                                \
     .unit = UNIT_##unit_,                                                            \
     .freezes = FREEZES_##when,                                                       \
     .initial = (initial_),                                                           \
     .least = (least_),                                                               \
     .most = (most_),                                                                 \
     .choices = UNIT_##unit_ == UNIT_SWITCH ? "off, on" : NULL,                       \
     .value = &settings.name_},

#define CHOICE(name_, category_, when, description_, ...) \
    {.name = "lucid_" #name_,                             \
     .description = description_ "." SAY_##when,          \
     .category = CATEGORY_##category_,                    \
     .unit = UNIT_CHOICE,                                 \
     .freezes = FREEZES_##when,                           \
     .choices = #__VA_ARGS__,                             \
     .value = &settings.name_},

#define ALGORITHM(collective, suffix, bound, description_, ...)   \
    {.name = "lucid_" #collective suffix,                         \
     .description = "The algorithm of " #collective description_, \
     .category = CATEGORY_collectives,                            \
     .unit = UNIT_CHOICE,                                         \
     .is_algorithm = true,                                        \
     .per_communicator = (bound),                                 \
     .choices = #__VA_ARGS__,                                     \
     .value = &settings.algorithms[COLLECTIVE_##collective]},

#define COLLECTIVE(name, ...)                                                                   \
    ALGORITHM(name, "_algorithm", false,                                                        \
              ", where it applies. Set it alike on all processes, between the same two calls.", \
              __VA_ARGS__)                                                                      \
    ALGORITHM(name, "_comm_algorithm", true,                                                    \
              " on one communicator; auto leaves it to the general setting. Set it alike on "   \
              "all its members, between the same two calls.",                                   \
              __VA_ARGS__)

const struct setting setting_table[] = {
#include "collectives.def"
#include "common/settings/settings.def"
};

const int setting_count = length_of(setting_table);

const char *setting_origins[length_of(setting_table)];

void setting_store(const struct setting *setting, int64_t value, const char *origin)
{
    assert(!setting->per_communicator); // the communicator holds that value
    const int64_t old = atomic_exchange(setting->value, value);
    if (setting->unit == UNIT_TEXT)
        free((char *)(intptr_t)old);
    setting_origins[setting - setting_table] = origin;
}

bool setting_allows(const struct setting *setting, int64_t value)
{
    if (setting->choices)
        return value >= 0 && value < names_count(setting->choices);
    return value >= setting->least && value <= setting->most;
}

bool setting_store_text(const struct setting *setting, const char *text, size_t length,
                        const char *origin)
{
    char *copy = length < TEXT_ROOM ? strndup(text, length) : NULL;
    if (copy)
        setting_store(setting, (intptr_t)copy, origin);
    return copy;
}
