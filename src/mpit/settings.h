// The settings, as the library sees them. Their values and types are in common/settings.
#pragma once

#include "common/settings/values.h"

// The first step of starting MPI, after boot_start. Reads the environment unless MPI_T has done so,
// freezes the STARTUP settings and chooses the locks. One rank should `warn` of unknown names.
// Returns NULL, or a message about a bad value. After a success, later calls do nothing.
const char *settings_freeze(bool warn);

// Logs the settings file, and each setting that differs from its default with where it was set.
void settings_log(void);
