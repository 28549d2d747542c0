// Lists the library's settings, variables and events through MPI_T, as any tool would.
#include "catalog.h"

#include "common.h"
#include "common/scoped.h"
#include "common/settings/setting_table.h"

#include <ctype.h>
#include <err.h>
#include <mpi.h>
#include <unistd.h>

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

json_t *catalog_read(void)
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
