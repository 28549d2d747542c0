// One libfabric endpoint: messages, and writes to remote memory. It keeps the provider's rules, and
// knows nothing of packets. Private to this folder; the caller holds the network's lock.
#pragma once

#include "buffer.h"
#include "wire.h"

static inline struct wire_header *header_of(const struct buffer *message)
{
    return (struct wire_header *)message->data;
}

// Memory that is registered. A peer names its start by `address` and `key`.
struct region {
    struct fid_mr *handle;
    uint64_t address, key;
};

// What fabric_poll calls. A buffer then belongs to the function that gets it.
struct fabric_callbacks {
    // The message has not been authenticated.
    void (*received)(struct buffer *buffer);
    // `error` is NULL, or the provider's reason.
    void (*sent)(struct buffer *buffer, const char *error);
    // A write with this remote data, which has not been authenticated either, has arrived.
    void (*written)(uint64_t remote_data);
};

// Fills in the endpoint's address. Returns NULL, or a sentence that says what is wrong.
const char *fabric_open(const struct fabric_callbacks *callbacks, struct boot_address *address);
// Closing takes two steps, and regions must be closed between them. Whatever is under way is
// dropped with no callback.
void fabric_stop(void);
void fabric_close(void);

const char *fabric_provider(void);
// Returns false if the address belongs to another kind of network.
bool fabric_insert_address(const struct boot_address *address, fi_addr_t *inserted);

// These return 0, -FI_EAGAIN if the provider has no room or no connection yet, or another error.
// After an injection the caller keeps the memory, and hears of no later failure. Any buffer can be
// injected, but only one of the pool can be sent.
int fabric_inject(fi_addr_t to, const struct buffer *buffer);
int fabric_send(fi_addr_t to, struct buffer *buffer);
size_t fabric_largest_injection(void);

// Whether so few receives are posted that the buffer of a message must not be kept.
bool fabric_needs_receive_buffers(void);

// Returns 0 if the provider cannot write to remote memory.
int64_t fabric_largest_write(void);
// These two return false if the provider refuses.
bool region_open_as_target(struct region *region, void *start, size_t bytes);
bool region_open_as_source(struct region *region, const void *start, size_t bytes);
void region_close(struct region *region);

// Whether writes should carry remote data (FI_REMOTE_CQ_DATA), which is made from a random key.
bool fabric_has_remote_data(void);

// Returns like fabric_send. A write with no remote data ends without an error only once its data is
// in place. One with remote data may end earlier, so only the target knows that it has succeeded.
int fabric_write(fi_addr_t to, const struct region *source, const struct wire_read *read,
                 struct operation *operation);

// Ends the operations that are over, and returns whether there were any.
bool fabric_poll(void);
// Returns a descriptor that becomes readable when fabric_poll has work, or -1 if there is none.
int fabric_descriptor(void);
// Call it before blocking on that descriptor. Returns false if there is work now.
bool fabric_may_block(void);
