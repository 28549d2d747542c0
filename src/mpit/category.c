// MPI_T's categories, which never change while the program runs.
#include "events.h"
#include "mpit/tool_api.h"
#include "pvar.h"

static const struct {
    const char *name, *description;
    enum category parent;
    int verbosity;
} categories[] = {
#define CATEGORY(name, parent, verbosity, description) \
    {"lucid_" #name, description ".", CATEGORY_##parent, MPI_T_VERBOSITY_##verbosity},
#include "common/settings/categories.def"
#undef CATEGORY
};

int category_verbosity(enum category category)
{
    return categories[category].verbosity;
}

static bool is_member(enum member_kind kind, int index, enum category category)
{
    switch (kind) {
    case MEMBER_CVARS:
        return setting_table[index].category == category;
    case MEMBER_PVARS:
        return pvar_table[index].category == category;
    case MEMBER_EVENTS:
        return event_types[index].category == category;
    default:
        return index != CATEGORY_all && categories[index].parent == category;
    }
}

// Stores at most `room` indices, and returns the total number of members.
static int list_members(enum member_kind kind, enum category category, int room, int *indices)
{
    const int totals[] = {setting_count, pvar_count, EVENT_TYPES, CATEGORIES};
    int count = 0;
    for (int index = 0; index < totals[kind]; index++)
        if (is_member(kind, index, category) && count++ < room)
            indices[count - 1] = index;
    return count;
}

int lu_t_category_get_num(int *num_cat)
{
    return output_number(CATEGORIES, num_cat);
}

int lu_t_category_changed(int *update_number)
{
    return output_number(1, update_number);
}

int lu_t_category_get_index(const char *name, int *cat_index)
{
    return output_index(name, &categories->name, sizeof *categories, CATEGORIES, cat_index);
}

int lu_t_category_get_info(int cat_index, char *name, int *name_len, char *desc, int *desc_len,
                           int *num_cvars, int *num_pvars, int *num_categories)
{
    REQUIRE_INDEX(cat_index, CATEGORIES);
    output_text(categories[cat_index].name, name, name_len);
    output_text(categories[cat_index].description, desc, desc_len);
    OUTPUT(num_cvars, list_members(MEMBER_CVARS, cat_index, 0, NULL));
    OUTPUT(num_pvars, list_members(MEMBER_PVARS, cat_index, 0, NULL));
    OUTPUT(num_categories, list_members(MEMBER_CATEGORIES, cat_index, 0, NULL));
    return MPI_SUCCESS;
}

int lu_t_category_get_num_events(int cat_index, int *num_events)
{
    REQUIRE_INDEX(cat_index, CATEGORIES);
    return output_number(list_members(MEMBER_EVENTS, cat_index, 0, NULL), num_events);
}

int lu_t_category_members(int cat_index, int len, int *indices, int variant)
{
    REQUIRE_INDEX(cat_index, CATEGORIES);
    REQUIRE(len == 0 || (len > 0 && indices), INVALID);
    list_members(variant, cat_index, len, indices);
    return MPI_SUCCESS;
}
