// The present value of each setting in settings.def.
#pragma once

#include "base/compiler.h"

struct settings {
#define SETTING(name, ...) _Atomic int64_t name;
#include "tool/settings.def"
#undef SETTING
};

extern struct settings settings;

// A tool may change a setting at any moment, so read it once for each decision.
#define setting(name) load_relaxed(&settings.name)
