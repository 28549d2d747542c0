// One libfabric endpoint: messages through registered buffers, and writes to remote memory. It
// keeps the provider's rules, and knows nothing of packets. Its caller holds the network's lock.
#pragma once

#include "base/list.h"
#include "common/boot_protocol.h"

#include <rdma/fabric.h>

enum { LARGEST_MESSAGE = 65 << 10 };

// Something that the provider is doing for us.
struct operation {
    struct fi_context2 context;
    // `error` is NULL, or the provider's reason.
    void (*ended)(struct operation *operation, size_t bytes, const char *error);
};

// Memory that is registered. A peer names its start by `address` and `key`.
struct region {
    struct fid_mr *handle;
    uint64_t address, key;
};

struct fabric_listener {
    // The bytes may come from anybody.
    void (*received)(const char *message, size_t bytes);
    void (*send_failed)(void *owner, const char *reason);
    // A write's data is in place here. The notice may come from anybody too.
    void (*written)(uint64_t notice);
};

// Fills in the card's address. Returns NULL, or a sentence that says what is wrong.
const char *fabric_open(const struct fabric_listener *listener, struct boot_card *card);
// Drops whatever is under way, with no word of it. Regions are closed after the first step.
void fabric_stop(void);
void fabric_close(void);

const char *fabric_provider(void);
// False if the card is of another kind of network.
bool fabric_learn(const struct boot_card *card, fi_addr_t *address);

// Room for the next message; NULL while all is in use.
char *fabric_draft(void);
// Sends the draft. False if the provider has no room now, or no connection yet.
bool fabric_send(fi_addr_t to, size_t bytes, void *owner);
bool fabric_is_sending(const void *owner);

// 0 if the provider cannot write to remote memory.
int64_t fabric_largest_write(void);
// These two return false if the provider refuses.
bool region_open_as_target(struct region *region, void *start, size_t bytes);
bool region_open_as_source(struct region *region, const void *start, size_t bytes);
void region_close(struct region *region);

struct remote_write {
    struct operation operation;
    struct region source;
    const void *start;
    size_t bytes;
    uint64_t address, key;
    uint64_t notice; // unless it is 0, the target's listener gets it
};

// Whether writes can bear a notice, and keys are random enough to make one from.
bool fabric_has_notices(void);

enum write_start { WRITE_STARTED, WRITE_MUST_WAIT, WRITE_FAILED };

// One with no notice ends without an error only once its data is in place. One with a notice may
// end earlier, so only the notice shows that it has succeeded.
enum write_start fabric_write(fi_addr_t to, struct remote_write *write);

// Ends the operations that are over, and returns whether there were any.
bool fabric_poll(void);
// A descriptor that becomes readable when fabric_poll has work; -1 if the provider has none.
int fabric_descriptor(void);
// Call it before blocking on that descriptor. False if there is work now.
bool fabric_may_block(void);
