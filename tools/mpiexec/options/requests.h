// The user's requests about where and how long ranks run. Many options, MCA parameters and
// variables of other launchers mean the same thing, so each is first stored under its topic.
#pragma once

#include <stdbool.h>

enum topic {
    TOPIC_HOST_LIST, // these two take priority over a scheduler's allocation
    TOPIC_HOST_FILE,
    TOPIC_DEFAULT_HOST_LIST, // these two apply only without an allocation
    TOPIC_DEFAULT_HOST_FILE,
    TOPIC_SCHEDULER,
    TOPIC_LAUNCHER,
    TOPIC_SSH,
    TOPIC_SSH_OPTIONS,
    TOPIC_PER_HOST,
    TOPIC_MAPPING,
    TOPIC_RANKING,
    TOPIC_BINDING,
    TOPIC_CPUS_PER_RANK,
    TOPIC_HWTHREADS,
    TOPIC_PIN_DOMAIN,
    TOPIC_TIMEOUT,
    TOPIC_HOST_TIMEOUT,
    TOPICS,
};

struct launch_request {
    char *source;   // the option or variable, for messages
    char *value;    // NULL if nothing was asked
    bool is_option; // it came from the command line, which outranks the environment
};

struct options;

// Stores a request. Ends the process if a source of equal priority has asked for something else.
void request_add(struct options *options, enum topic topic, const char *source, const char *value,
                 bool is_option);

// Takes `--mca NAME VALUE`. Returns false if the parameter has no bearing on where ranks run.
bool request_parameter(struct options *options, const char *name, const char *value);

// Reads the variables of other launchers. Call it after the command line is parsed.
void requests_read_environment(struct options *options);

// Parses a request as a time limit in seconds; 0 means no limit.
double request_time_limit(const struct launch_request *request);

// Ends the process with a message that the request cannot be honoured.
_Noreturn void request_refuse(const struct launch_request *request, const char *remedy);

// Whether a word is in a list that has a space before and after each, in any letter case.
bool is_among(const char *word, const char *list);
