// Where processes are on the network. One thread at a time uses it.
#pragma once

#include "common/boot_protocol.h"

#include <stdbool.h>

// Returns NULL, or a sentence that says what is wrong. Under another launcher than ours it waits
// until all ranks have published.
const char *directory_publish(const struct boot_card *card);
// Questions that are still open get no answer.
void directory_withdraw(void);

// Whether directory_ask would neither block nor fail.
bool directory_has_room(void);
// The card names a process. Returns true if it now holds the answer; else that comes later.
bool directory_ask(struct boot_card *card);
// False if none has come. A card with no address says that its process has ended.
bool directory_next_answer(struct boot_card *card);
// It becomes readable when an answer has come; -1 if all answers come at once.
int directory_descriptor(void);
