// The root's TCP socket, at which agents call. Whoever lacks the secret is dropped without a word.
#pragma once

#include <stdbool.h>

// Also makes the invitation. Unless it is `for_other_hosts`, it listens on the loopback only.
void door_open(bool for_other_hosts);
