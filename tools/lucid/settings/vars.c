// lucid vars: selects from the catalog, and prints it as text, as JSON or as the reference page.
#include "catalog.h"
#include "lucid/commands.h"
#include "lucid/document.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <string.h>

static const char help[] =
    "Usage: lucid vars [PATTERN] [--json | --markdown]\n"
    "List the settings, performance variables and events, with the values that settings have in\n"
    "this environment. PATTERN is part of a name or of a category's name, and may have * and ?.\n";

static const char *const kinds[] = {"settings", "variables", "events"};

enum { KINDS = sizeof kinds / sizeof *kinds };

static bool matches(const json_t *entry, const char *pattern)
{
    return fnmatch(pattern, string_at(entry, "name"), FNM_CASEFOLD) == 0;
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
    scoped char *pattern = format("*%s*", word);
    for (char *dash = pattern; !strchr(word, '[') && (dash = strchr(dash, '-'));)
        *dash = '_';
    for (size_t i = json_array_size(catalog); i-- > 0;)
        if (!narrow_category(json_array_get(catalog, i), pattern))
            json_array_remove(catalog, i);
}

static void print_list(const char *label, const json_t *list)
{
    for_each_item (item, list)
        printf("%s%s", item_index ? ", " : label, json_string_value(item));
}

static void print_kind(const json_t *entry)
{
    if (json_object_get(entry, "allowed"))
        printf("setting = %s", *string_at(entry, "value") ? string_at(entry, "value") : "\"\"");
    else
        fputs(json_object_get(entry, "class") ? string_at(entry, "class") : "event", stdout);
    if (*string_at(entry, "bound_to"))
        printf(", of a %s", string_at(entry, "bound_to"));
}

static void print_description(const json_t *entry)
{
    fputs(string_at(entry, "description"), stdout);
    if (json_object_get(entry, "allowed"))
        printf(" Allowed: %s", string_at(entry, "allowed"));
    print_list(" Items: ", json_object_get(entry, "items"));
    print_list(" Elements: ", json_object_get(entry, "elements"));
}

static void print_entry(const json_t *entry, bool markdown)
{
    printf(markdown ? "| `%s` | " : "  %s (", string_at(entry, "name"));
    print_kind(entry);
    fputs(markdown ? " | " : ")\n      ", stdout);
    print_description(entry);
    puts(markdown ? " |" : "");
}

static void print_category(const json_t *category, bool markdown)
{
    printf(markdown ? "## %s\n\n%s" : "%s: %s", string_at(category, "name"),
           string_at(category, "description"));
    if (*string_at(category, "parent"))
        printf(" Part of %s.", string_at(category, "parent"));
    putchar('\n');
    const char *heading = markdown ? "\n| Name | Kind | Meaning |\n|---|---|---|\n" : "";
    for (int kind = 0; kind < KINDS; kind++) {
        for_each_item (entry, json_object_get(category, kinds[kind])) {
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
        json_auto_t *document = json_pack("{si sO}", "format", 1, "categories", catalog);
        json_dumpf(document, stdout, JSON_INDENT(2));
        putchar('\n');
        return;
    }
    if (style == MARKDOWN)
        puts("# Settings, variables and events\n\nThis page is the output of `lucid vars "
             "--markdown`.\n");
    for_each_item (category, catalog)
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
    json_auto_t *catalog = catalog_read();
    if (optind < argc)
        narrow(catalog, argv[optind]);
    const bool found = json_array_size(catalog) > 0;
    if (found || style == JSON)
        print_catalog(catalog, style);
    if (!found)
        warnx("no name has '%s' in it; `lucid vars` lists them all", argv[optind]);
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}
