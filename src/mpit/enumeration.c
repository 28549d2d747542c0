// The enumerations of variables and events, each made from its list of names on first use.
#include "mpit/tool_api.h"
#include "tool.h"

// The handle's `owner` is the name of the variable or event type that has this enumeration.
struct enumeration {
    struct handle handle;
    const char *list;
};

static struct handle_list enumerations;

int output_enumeration(const char *owner, const char *list, MPI_T_enum *place)
{
    OUTPUT(place, MPI_T_ENUM_NULL);
    if (!place || !list)
        return MPI_SUCCESS;
    WITH_TOOL_LOCK();
    for_each_handle (handle, &enumerations)
        if (load_relaxed(&handle->owner) == owner)
            *place = (MPI_T_enum)handle;
    if (*place)
        return MPI_SUCCESS;
    struct enumeration *enumeration = handle_allocate(&enumerations, sizeof *enumeration);
    REQUIRE(enumeration, MEMORY);
    enumeration->list = list;
    atomic_store(&enumeration->handle.owner, owner);
    *place = (MPI_T_enum)enumeration;
    return MPI_SUCCESS;
}

int lu_t_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    REQUIRE_STARTED();
    const struct enumeration *enumeration = handle_check(enumtype, &enumerations);
    REQUIRE(enumeration, INVALID_HANDLE);
    OUTPUT(num, names_count(enumeration->list));
    output_text(load_relaxed(&enumeration->handle.owner), name, name_len);
    return MPI_SUCCESS;
}

int lu_t_enum_get_item(MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len)
{
    REQUIRE_STARTED();
    const struct enumeration *enumeration = handle_check(enumtype, &enumerations);
    REQUIRE(enumeration, INVALID_HANDLE);
    REQUIRE_INDEX(indx, names_count(enumeration->list));
    char item[NAME_ROOM];
    names_get(enumeration->list, indx, item);
    OUTPUT(value, indx);
    output_text(item, name, name_len);
    return MPI_SUCCESS;
}
