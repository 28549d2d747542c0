// Wraps the tests' system call filter, in a separate file because their names clash with bench.h.
#include "../tests/deny.h"

void refuse_single_copy(void)
{
    deny_single_copy();
}
