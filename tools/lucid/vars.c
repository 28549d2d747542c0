// Selects from the catalog, and prints it as text, as JSON or as the reference page.
#include "vars.h"

#include "catalog.h"
#include "common.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: lucid vars [PATTERN] [--json | --markdown]\n"
    "List the settings, performance variables and events, with the values that settings have in\n"
    "this environment. PATTERN is part of a name or of a category's name, and may have * and ?.\n";

static const char *const kinds[] = {"settings", "variables", "events"};

enum { KINDS = sizeof kinds / sizeof *kinds };

static const char *text_of(const json_t *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry, key));
    return text ? text : "";
}

static bool matches(const json_t *entry, const char *pattern)
{
    return fnmatch(pattern, text_of(entry, "name"), FNM_CASEFOLD) == 0;
}

// Returns how many members it keeps.
static size_t narrow_category(json_t *category, const char *pattern)
{
    size_t kept = 0;
    for (int kind = 0; kind < KINDS; kind++) {
        json_t *members = json_object_get(category, kinds[kind]);
        for (size_t i = json_array_size(members); i-- > 0;)
            if (!matches(category, pattern) && !matches(json_array_get(members, i), pattern))
                json_array_remove(members, i);
        kept += json_array_size(members);
    }
    return kept;
}

static void narrow(json_t *catalog, const char *word)
{
    char *pattern = format("*%s*", word);
    for (char *dash = pattern; !strchr(word, '[') && (dash = strchr(dash, '-'));)
        *dash = '_';
    for (size_t i = json_array_size(catalog); i-- > 0;)
        if (!narrow_category(json_array_get(catalog, i), pattern))
            json_array_remove(catalog, i);
    free(pattern);
}

static void print_list(const char *label, const json_t *list)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item)
        printf("%s%s", i ? ", " : label, json_string_value(item));
}

static void print_kind(const json_t *entry)
{
    if (json_object_get(entry, "allowed"))
        printf("setting = %s", *text_of(entry, "value") ? text_of(entry, "value") : "\"\"");
    else
        fputs(json_object_get(entry, "class") ? text_of(entry, "class") : "event", stdout);
    if (*text_of(entry, "bound_to"))
        printf(", of a %s", text_of(entry, "bound_to"));
}

static void print_description(const json_t *entry)
{
    fputs(text_of(entry, "description"), stdout);
    if (json_object_get(entry, "allowed"))
        printf(" Allowed: %s", text_of(entry, "allowed"));
    print_list(" Items: ", json_object_get(entry, "items"));
    print_list(" Elements: ", json_object_get(entry, "elements"));
}

static void print_entry(const json_t *entry, bool markdown)
{
    printf(markdown ? "| `%s` | " : "  %s (", text_of(entry, "name"));
    print_kind(entry);
    fputs(markdown ? " | " : ")\n      ", stdout);
    print_description(entry);
    puts(markdown ? " |" : "");
}

static void print_category(const json_t *category, bool markdown)
{
    printf(markdown ? "## %s\n\n%s" : "%s: %s", text_of(category, "name"),
           text_of(category, "description"));
    if (*text_of(category, "parent"))
        printf(" Part of %s.", text_of(category, "parent"));
    putchar('\n');
    const char *heading = markdown ? "\n| Name | Kind | Meaning |\n|---|---|---|\n" : "";
    for (int kind = 0; kind < KINDS; kind++) {
        size_t i;
        const json_t *entry;
        json_array_foreach (json_object_get(category, kinds[kind]), i, entry) {
            fputs(heading, stdout);
            heading = "";
            print_entry(entry, markdown);
        }
    }
    putchar('\n');
}

enum style { TEXT, JSON, MARKDOWN, HELP };

static void print_catalog(json_t *catalog, enum style style)
{
    if (style == JSON) {
        json_t *document = json_pack("{si sO}", "format", 1, "categories", catalog);
        json_dumpf(document, stdout, JSON_INDENT(2));
        json_decref(document);
        putchar('\n');
        return;
    }
    if (style == MARKDOWN)
        puts("# Settings, variables and events\n\nThis page is the output of `lucid vars "
             "--markdown`.\n");
    size_t i;
    const json_t *category;
    json_array_foreach (catalog, i, category)
        print_category(category, style == MARKDOWN);
}

int vars_command(int argc, char **argv)
{
    static const struct option known[] = {{"json", no_argument, NULL, JSON},
                                          {"markdown", no_argument, NULL, MARKDOWN},
                                          {"help", no_argument, NULL, HELP},
                                          {0}};
    int style = TEXT;
    opterr = 0;
    for (int code; style != HELP && (code = getopt_long(argc, argv, "", known, NULL)) != -1;
         style = code)
        if (code == '?')
            errx(EXIT_USAGE, "unknown option '%s'; see `lucid vars --help`", argv[optind - 1]);
    if (style == HELP) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    if (argc - optind > 1)
        errx(EXIT_USAGE, "vars takes one pattern; quote it, so that the shell leaves * alone");
    json_t *catalog = catalog_read();
    if (optind < argc)
        narrow(catalog, argv[optind]);
    const bool found = json_array_size(catalog) > 0;
    if (found || style == JSON)
        print_catalog(catalog, style);
    json_decref(catalog);
    if (!found)
        warnx("no name has '%s' in it; `lucid vars` lists them all", argv[optind]);
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}
