// A file of its own, since the tests' header has names that bench.h has too.
#include "../tests/deny.h"

void refuse_single_copy(void)
{
    deny_single_copy();
}
