// The settings, at their defaults.
#include "tool/settings.h"

#include "base/clock.h"

struct settings settings = {
#define SETTING(name, category, unit, when, initial, ...) .name = (initial),
#include "tool/settings.def"
#undef SETTING
};
