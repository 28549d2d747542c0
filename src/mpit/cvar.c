// Control variables: the settings, as MPI_T shows them.
#include "collectives.h"
#include "events.h"
#include "mpit/tool_api.h"
#include "tool.h"

#include <limits.h>
#include <string.h>

// The handle's `owner` is its setting. tool_lock guards it.
struct cvar_handle {
    struct handle handle;
    void *comm;   // the communicator that it is bound to; NULL once that is freed
    int64_t last; // the value when the communicator was freed
};

static struct handle_list handles;

static bool is_int(const struct setting *setting)
{
    return setting->choices || (setting->unit == UNIT_NUMBER && setting->most <= INT_MAX);
}

static const struct setting *setting_of(const struct cvar_handle *handle)
{
    return load_relaxed(&handle->handle.owner);
}

static _Atomic uint8_t *choice_of(const struct cvar_handle *handle)
{
    return &bound_tuning(handle->comm)->wanted[setting_of(handle)->value - settings.algorithms];
}

static int64_t value_of(const struct cvar_handle *handle)
{
    if (!setting_of(handle)->per_communicator)
        return load_relaxed(setting_of(handle)->value);
    return handle->comm ? load_relaxed(choice_of(handle)) : handle->last;
}

void cvars_forget(const void *object)
{
    for_each_handle (each, &handles) {
        struct cvar_handle *handle = (struct cvar_handle *)each;
        if (setting_of(handle) && handle->comm == object) {
            handle->last = value_of(handle);
            handle->comm = NULL;
        }
    }
}

void cvars_end(void)
{
    for_each_handle (handle, &handles)
        if (load_relaxed(&handle->owner))
            handle_free(handle);
}

int lu_t_cvar_get_num(int *num_cvar)
{
    return output_number(setting_count, num_cvar);
}

int lu_t_cvar_get_index(const char *name, int *cvar_index)
{
    return output_index(name, &setting_table->name, sizeof *setting_table, setting_count,
                        cvar_index);
}

int lu_t_cvar_get_info(int cvar_index, char *name, int *name_len, int *verbosity,
                       MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                       int *bind, int *scope)
{
    REQUIRE_INDEX(cvar_index, setting_count);
    const struct setting *setting = &setting_table[cvar_index];
    output_text(setting->name, name, name_len);
    output_text(setting->description, desc, desc_len);
    OUTPUT(verbosity, category_verbosity(setting->category));
    OUTPUT(datatype, setting->unit == UNIT_TEXT ? MPI_CHAR
                     : is_int(setting)          ? MPI_INT
                                                : MPI_UNSIGNED_LONG_LONG);
    OUTPUT(bind, setting->per_communicator ? MPI_T_BIND_MPI_COMM : MPI_T_BIND_NO_OBJECT);
    OUTPUT(scope, setting->per_communicator ? MPI_T_SCOPE_GROUP_EQ
                  : setting->is_algorithm   ? MPI_T_SCOPE_ALL_EQ
                                            : MPI_T_SCOPE_LOCAL);
    return output_enumeration(setting->name, setting->choices, enumtype);
}

int lu_t_cvar_handle_alloc(int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count)
{
    WITH_TOOL_LOCK();
    REQUIRE_INDEX(cvar_index, setting_count);
    const struct setting *setting = &setting_table[cvar_index];
    void *comm = setting->per_communicator ? bound_comm(obj_handle) : NULL;
    REQUIRE(handle && count && (comm || !setting->per_communicator), INVALID);
    struct cvar_handle *made = handle_allocate(&handles, sizeof *made);
    REQUIRE(made, MEMORY);
    made->comm = comm;
    atomic_store(&made->handle.owner, setting);
    *handle = (MPI_T_cvar_handle)made;
    *count = setting->unit == UNIT_TEXT ? TEXT_ROOM : 1;
    return MPI_SUCCESS;
}

int lu_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    REQUIRE(handle, INVALID);
    REQUIRE(handle_check(*handle, &handles), INVALID_HANDLE);
    handle_free((struct handle *)*handle);
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int lu_t_cvar_read(MPI_T_cvar_handle handle, void *buf)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    const struct cvar_handle *cvar = handle_check(handle, &handles);
    REQUIRE(cvar, INVALID_HANDLE);
    REQUIRE(buf, INVALID);
    const int64_t value = value_of(cvar);
    if (setting_of(cvar)->unit == UNIT_TEXT)
        memcpy(buf, text_at(value), strlen(text_at(value)) + 1);
    else if (is_int(setting_of(cvar)))
        memcpy(buf, &(int){(int)value}, sizeof(int));
    else
        memcpy(buf, &value, sizeof value);
    return MPI_SUCCESS;
}

static int64_t value_in(const struct setting *setting, const void *buffer)
{
    int narrow;
    int64_t wide;
    if (is_int(setting))
        return *(int *)memcpy(&narrow, buffer, sizeof narrow);
    return *(int64_t *)memcpy(&wide, buffer, sizeof wide);
}

static int write_text(const struct setting *setting, const char *text)
{
    REQUIRE(setting_store_text(setting, text, strnlen(text, TEXT_ROOM), "MPI_T"), INVALID);
    event_raise(setting_changed, NULL, setting - setting_table, 0, 0);
    return MPI_SUCCESS;
}

int lu_t_cvar_write(MPI_T_cvar_handle handle, const void *buf)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    const struct cvar_handle *cvar = handle_check(handle, &handles);
    REQUIRE(cvar, INVALID_HANDLE);
    REQUIRE(buf, INVALID);
    const struct setting *setting = setting_of(cvar);
    REQUIRE(!(setting->freezes && settings_are_frozen), CVAR_SET_NEVER);
    REQUIRE(cvar->comm || !setting->per_communicator, CVAR_SET_NEVER);
    if (setting->unit == UNIT_TEXT)
        return write_text(setting, buf);
    const int64_t before = value_of(cvar), value = value_in(setting, buf);
    REQUIRE(setting_allows(setting, value) && setting_can_take_effect(setting, value), INVALID);
    if (setting->per_communicator)
        store_relaxed(choice_of(cvar), (uint8_t)value);
    else
        setting_store(setting, value, "MPI_T");
    event_raise(setting_changed, NULL, setting - setting_table, before, value);
    return MPI_SUCCESS;
}
