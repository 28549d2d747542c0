// Utilities for all commands: allocation that cannot fail, lists of strings, and installed paths.
#include "common.h"

#include <ctype.h>
#include <err.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void *checked(void *allocation)
{
    if (!allocation)
        errx(EXIT_FAILURE, "out of memory");
    return allocation;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count, size));
}

void *allocate_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return checked(memory == MAP_FAILED ? NULL : memory);
}

char *format(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    int length = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void offer_help(int argc, char **argv, const char *text)
{
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        exit(fputs(text, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

bool has_ending(const char *path, const char *ending)
{
    const size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}

char *trimmed(const char *text, size_t length)
{
    while (length > 0 && strchr(BLANKS, *text))
        text++, length--;
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    return checked(strndup(text, length));
}

void words_take(struct words *words, char *allocated_word)
{
    words->items = checked(reallocarray(words->items, words->count + 2, sizeof *words->items));
    words->items[words->count++] = allocated_word;
    words->items[words->count] = NULL;
}

void words_add(struct words *words, const char *word)
{
    words_take(words, checked(strdup(word)));
}

void words_add_all(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_split(struct words *words, const char *text, const char *separators)
{
    for (; *(text += strspn(text, separators)); text += strcspn(text, separators))
        words_take(words, checked(strndup(text, strcspn(text, separators))));
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

char *own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        err(EXIT_FAILURE, "cannot find where this command is installed: /proc/self/exe");
    return path;
}

char *install_prefix(void)
{
    scoped char *path = own_path();
    return format("%s", dirname(dirname(path)));
}

void set_variable(struct words *environment, char *variable)
{
    size_t name_length = strcspn(variable, "=") + 1;
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], variable, name_length) == 0) {
            free(environment->items[i]);
            environment->items[i] = variable;
            return;
        }
    words_take(environment, variable);
}

const char *variable_in(const struct words *environment, const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], name, length) == 0 &&
            environment->items[i][length] == '=')
            return environment->items[i] + length + 1;
    return NULL;
}

#ifdef __SANITIZE_ADDRESS__
// A command that fails exits without freeing its memory. LeakSanitizer would report that or not,
// depending on stale registers, so it checks only successful runs.
static bool has_failed;

static void note_status(int status, void *unused)
{
    has_failed = status != EXIT_SUCCESS;
}

__attribute__((constructor)) static void watch_exit(void)
{
    on_exit(note_status, NULL);
}

int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return has_failed;
}
#endif

char *parse_setting(const char *text)
{
    const size_t length = strcspn(text, "=");
    scoped char *name = trimmed(text, length);
    if (!*name || !text[length])
        errx(EXIT_USAGE, "'%s' is not NAME=VALUE; `lucid vars` lists the names", text);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return format("%s%s%s", starts_with(name, "LUCID_") ? "" : "LUCID_", name, text + length);
}
