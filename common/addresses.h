// Finds out by which of their IP networks the hosts of a job reach each other. One host lists its
// addresses and listens, each other host probes them, and the tally names the best. Every host then
// uses the address from which it reaches that one. IPv4 addresses are mapped into IPv6.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum { MOST_ADDRESSES = 64 };

// Those of this host that another might reach: tunnels last, and otherwise the fastest first, and
// IPv4 before IPv6. Returns how many.
int addresses_list(struct in6_addr *addresses, int room);
bool is_own_address(const struct in6_addr *address);
// False if it is not an IP address.
bool address_from_socket(const struct sockaddr *socket_address, struct in6_addr *address);
// Gives this host's address on the route to `target`. False if there is no route.
bool address_towards(const struct in6_addr *target, struct in6_addr *own);

// An address as people write it, for messages.
struct address_text {
    char text[INET6_ADDRSTRLEN];
} address_text(const struct in6_addr *address);

// Ports are in network byte order. Both give a nonblocking TCP socket, or -1.
int address_listen(bool for_other_hosts, uint16_t *port);
int address_begin_connect(const struct in6_addr *address, uint16_t port);

// What one host has found. Bit i is for address i.
struct probe {
    uint64_t reached;
    uint64_t on_link; // of those, the ones that need neither a router nor a tunnel
};

struct probe addresses_probe(const struct in6_addr *addresses, int count, uint16_t port);

struct address_tally {
    int reached[MOST_ADDRESSES], on_link[MOST_ADDRESSES]; // by how many hosts
};

void address_tally_add(struct address_tally *tally, struct probe probe);
// The index of the one that most hosts reach; among equals, that most have on their link.
int address_tally_best(const struct address_tally *tally);
