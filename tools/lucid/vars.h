// lucid vars: the settings, variables and events that the library offers to tools.
#pragma once

int vars_command(int argc, char **argv);
