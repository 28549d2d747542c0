// Prints where a rank crashed.
#pragma once

// Installs a handler for each fatal signal that the program does not handle. Call it after
// boot_start, once the settings are read.
void crash_watch(void);
