// Runs a command that may not reach into other processes, as many containers would.
#include "deny.h"

int main(int argc, char **argv)
{
    deny_single_copy();
    return execvp(argv[1], argv + 1);
}
