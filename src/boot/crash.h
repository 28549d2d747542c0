// Saying where a rank crashed.
#pragma once

// Handles each signal of a crash that the program does not. Needs boot_start and the settings.
void crash_watch(void);
