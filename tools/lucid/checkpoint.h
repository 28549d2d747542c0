// lucid checkpoint, lucid restart and lucid list.
#pragma once

int checkpoint_command(int argc, char **argv);
int restart_command(int argc, char **argv);
int list_command(int argc, char **argv);
