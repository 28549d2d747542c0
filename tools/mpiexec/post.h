// Carries messages between nodes. Those from one node to another arrive in order.
#pragma once

#include "bytes.h"
#include "messages.h"

enum { EVERY_AGENT = -1 }; // an address that the root may use: the agents that have arrived

// These never wait. The rest of the arguments initialize the message's record.
#define post(to, name, ...) post_with(to, name, NULL, 0, __VA_ARGS__)
#define post_text(to, name, text, ...) post_with(to, name, text, strlen(text), __VA_ARGS__)
#define post_with(to, name, tail, tail_size, ...) \
    post_message(to, KIND_##name, &(const struct name){__VA_ARGS__}, tail, tail_size)
void post_message(int to, enum message_kind kind, const void *record, const void *tail,
                  size_t tail_size);

// Delivers what this node has posted to itself.
void post_deliver_own(void);
bool post_has_own(void);

// Delivers, or passes on, the whole messages that have come from a node. False if one is malformed.
bool post_deliver(int sender, struct bytes *arrived);
