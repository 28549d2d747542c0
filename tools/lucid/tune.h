// lucid tune: measures where this machine's thresholds lie, and writes a settings file.
#pragma once

int tune_command(int argc, char **argv);
