// lucid backtrace: where one thread is, with source lines.
#pragma once

int backtrace_command(int argc, char **argv);
