// Loads libfabric, and chooses a provider and an interface by the settings. Private to this folder.
#pragma once

#include "common/compiler.h" // first, since libfabric has a container_of too

#include <rdma/fabric.h>

// The few functions that libfabric exports. All others are reached through its objects.
struct libfabric {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

extern struct libfabric libfabric;

// Returns a description, to be freed with `freeinfo`. On failure it returns NULL, and sets
// `problem` to a sentence that says what is wrong.
struct fi_info *provider_choose(const char **problem);
