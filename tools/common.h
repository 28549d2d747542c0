// Utilities for all commands: allocation that cannot fail, lists of strings, and installed paths.
#pragma once

#include "common/scoped.h"

#include <stdbool.h>
#include <string.h>

enum { EXIT_USAGE = 2 }; // the status after a mistake on the command line

// These end the command with a message when memory runs out.
void *checked(void *allocation);
void *allocate(size_t count, size_t size); // zeroed
void *allocate_shared(size_t size);        // zeroed, and shared with children
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

// If the first argument asks for help, prints the text and ends the command.
void offer_help(int argc, char **argv, const char *text);

// False for NULL.
static inline bool starts_with(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0;
}

// Compares without regard to letter case.
bool has_ending(const char *path, const char *ending);

#define BLANKS " \t\r\n"

// True for NULL too.
static inline bool is_blank(const char *text)
{
    return !text || !text[strspn(text, BLANKS)];
}

// A copy without the blanks at its ends. The caller frees it.
char *trimmed(const char *text, size_t length);

// Turns a setting as people type it, such as "eager-limit=1k", into "LUCID_EAGER_LIMIT=1k".
char *parse_setting(const char *text);

// A growing list of strings, which owns them. Unless it is empty, `items` ends with NULL, like
// argv. words_add copies its string, and words_take takes ownership.
struct words {
    char **items;
    size_t count;
};

void words_add(struct words *words, const char *word);
void words_take(struct words *words, char *allocated_word);
void words_add_all(struct words *words, const struct words *more);
// Adds each word of the text that is not empty.
void words_split(struct words *words, const char *text, const char *separators);
void words_free(struct words *words);
#define scoped_words __attribute__((cleanup(words_free))) // frees the list when its block ends

// For a list of NAME=VALUE strings. set_variable takes ownership of its string. variable_in returns
// the value, or NULL if the variable is unset.
void set_variable(struct words *environment, char *variable);
const char *variable_in(const struct words *environment, const char *name);

// The path of the running command. The caller frees it.
char *own_path(void);
// The directory that holds bin/, include/ and lib/. The caller frees it.
char *install_prefix(void);
