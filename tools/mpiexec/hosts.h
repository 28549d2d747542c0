// The hosts that a job may use: from lists and files, as people write them.
#pragma once

#include "common.h"

#include <stdbool.h>

struct hosts {
    struct words names;      // each once; the first is this host
    struct host_list *lists; // all that have been read
    void *known_names;       // a tree of tsearch
    bool has_this_host;      // a list names it
};

struct host_list {
    struct host_place {
        int host; // its index in the names
        int slots;
        int most; // the ranks that it may have at most; 0 for any number
    } * places;
    size_t count;
    struct host_list *older;
    char source[80];    // the option, variable or file that gave the list, for the log
    long slots;         // of all places
    bool has_slots;     // it says how many ranks go where; else each place has one slot
    bool is_allocation; // a scheduler's
    bool is_file;
};

// These end the command if the list is bad; `source` is what the user would call it.
struct host_list *hosts_parse(struct hosts *hosts, const char *source, const char *text)
    __attribute__((returns_nonnull));
struct host_list *hosts_read(struct hosts *hosts, const char *source, const char *path);
// The places of one list, and then those of the other.
struct host_list *hosts_join(struct hosts *hosts, const struct host_list *first,
                             const struct host_list *second);

// Each host once, with all of its slots. The caller frees the places.
struct host_list hosts_merged(const struct host_list *list);

bool host_is_this(const char *name);
