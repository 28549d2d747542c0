// lucid vars: lists the library's settings, variables and events through MPI_T, as any tool would.
#include "common/settings/setting_table.h"
#include "lucid/commands.h"
#include "lucid/document.h"

#include <ctype.h>
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <mpi.h>
#include <unistd.h>

static const char help[] =
    "Usage: lucid vars [PATTERN] [--json | --markdown]\n"
    "List the settings, performance variables and events, with the values that settings have in\n"
    "this environment. PATTERN is part of a name or of a category's name, and may have * and ?.\n";

enum { DESCRIPTION_ROOM = 1024 };

struct text {
    char name[NAME_ROOM], description[DESCRIPTION_ROOM];
};

#define NAME_OF(text) (text).name, (&(int){NAME_ROOM})
#define DESCRIPTION_OF(text) (text).description, (&(int){DESCRIPTION_ROOM})

static const char *type_name(MPI_Datatype type)
{
    return type == MPI_INT      ? "MPI_INT"
           : type == MPI_DOUBLE ? "MPI_DOUBLE"
           : type == MPI_CHAR   ? "MPI_CHAR"
                                : "MPI_UNSIGNED_LONG_LONG";
}

static const char *class_name(int class)
{
#define CLASS(name) [MPI_T_PVAR_CLASS_##name] = #name
    static const char *const names[] = {
        CLASS(STATE),         CLASS(LEVEL),        CLASS(SIZE),    CLASS(PERCENTAGE),
        CLASS(HIGHWATERMARK), CLASS(LOWWATERMARK), CLASS(COUNTER), CLASS(AGGREGATE),
        CLASS(TIMER),         CLASS(GENERIC)};
#undef CLASS
    return names[class];
}

static json_t *items_of(MPI_T_enum enumeration)
{
    json_t *items = json_array();
    struct text item;
    for (int i = 0; MPI_T_enum_get_item(enumeration, i, NULL, NAME_OF(item)) == MPI_SUCCESS; i++)
        json_array_append_new(items, json_string(item.name));
    return items;
}

static json_t *entry_of(const struct text *text, int bind)
{
    return checked(json_pack("{ss ss ss?}", "name", text->name, "description", text->description,
                             "bound_to", bind == MPI_T_BIND_MPI_COMM ? "communicator" : NULL));
}

static json_t *setting_at(int index)
{
    const struct setting *setting = &setting_table[index];
    struct text text;
    MPI_Datatype type;
    int bind;
    MPI_T_cvar_get_info(index, NAME_OF(text), NULL, &type, NULL, DESCRIPTION_OF(text), &bind, NULL);
    json_t *entry = entry_of(&text, bind);
    for (char *letter = text.name; *letter; letter++)
        *letter = (char)toupper(*letter);
    // The value is null if it is not UTF-8.
    json_t *value = json_string(setting_format(setting, load_relaxed(setting->value)).text);
    json_object_update_new(entry,
                           json_pack("{ss ss? so? ss}", "type", type_name(type), "environment",
                                     setting->per_communicator ? NULL : text.name, "value", value,
                                     "allowed", setting_format_allowed(setting).text));
    return entry;
}

static json_t *variable_at(int index)
{
    struct text text;
    MPI_Datatype type;
    MPI_T_enum items;
    int class, bind;
    MPI_T_pvar_get_info(index, NAME_OF(text), NULL, &class, &type, &items, DESCRIPTION_OF(text),
                        &bind, NULL, NULL, NULL);
    json_t *entry = entry_of(&text, bind);
    json_object_update_new(entry, json_pack("{ss ss so}", "class", class_name(class), "type",
                                            type_name(type), "items", items_of(items)));
    return entry;
}

static json_t *event_at(int index)
{
    struct text text;
    MPI_T_enum elements;
    int bind;
    MPI_T_event_get_info(index, NAME_OF(text), NULL, NULL, NULL, NULL, &elements, NULL,
                         DESCRIPTION_OF(text), &bind);
    json_t *entry = entry_of(&text, bind);
    json_object_set_new(entry, "elements", items_of(elements));
    return entry;
}

static json_t *members_of(int category, int count, int (*list)(int, int, int *),
                          json_t *(*entry_at)(int))
{
    json_t *members = json_array();
    scoped int *indices = allocate(count + 1, sizeof *indices);
    list(category, count, indices);
    for (int i = 0; i < count; i++)
        json_array_append_new(members, entry_at(indices[i]));
    return members;
}

static void add_category(json_t *catalog, int index, const char *parent)
{
    struct text text;
    int settings_, variables, events, children;
    MPI_T_category_get_info(index, NAME_OF(text), DESCRIPTION_OF(text), &settings_, &variables,
                            &children);
    MPI_T_category_get_num_events(index, &events);
    json_array_append_new(
        catalog,
        json_pack("{ss ss? ss so so so}", "name", text.name, "parent", parent, "description",
                  text.description, "settings",
                  members_of(index, settings_, MPI_T_category_get_cvars, setting_at), "variables",
                  members_of(index, variables, MPI_T_category_get_pvars, variable_at), "events",
                  members_of(index, events, MPI_T_category_get_events, event_at)));
    int indices[CATEGORIES];
    MPI_T_category_get_categories(index, children, indices);
    for (int i = 0; i < children; i++)
        add_category(catalog, indices[i], text.name);
}

// Returns an array of categories, parents first.
static json_t *read_catalog(void)
{
    const char *problem = settings_read(environ);
    if (problem)
        errx(EXIT_USAGE, "%s", problem);
    int provided;
    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS)
        errx(EXIT_FAILURE, "cannot start the tool interface");
    json_t *catalog = checked(json_array());
    add_category(catalog, CATEGORY_all, NULL);
    MPI_T_finalize();
    return catalog;
}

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
    json_auto_t *catalog = read_catalog();
    if (optind < argc)
        narrow(catalog, argv[optind]);
    const bool found = json_array_size(catalog) > 0;
    if (found || style == JSON)
        print_catalog(catalog, style);
    if (!found)
        warnx("no name has '%s' in it; `lucid vars` lists them all", argv[optind]);
    return found ? EXIT_SUCCESS : EXIT_FAILURE;
}
