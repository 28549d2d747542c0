// Starts and ends MPI_T, and has the shared helpers for handles and output arguments.
#include "base/fatal.h"
#include "mpit/tool_api.h"
#include "pvar.h"
#include "registration.h"

#include <assert.h>
#include <stdlib.h>
#include <strings.h>

_Atomic int tool_init_count;

int lu_t_init_thread(int required, int *provided)
{
    REQUIRE(provided, INVALID);
    WITH_TOOL_LOCK();
    const char *problem = settings_load();
    if (problem) // an error code cannot say which setting is bad
        warn_user("%s", problem);
    REQUIRE(!problem, CANNOT_INIT);
    ticks_calibrate();
    *provided = MPI_THREAD_MULTIPLE;
    atomic_fetch_add(&tool_init_count, 1);
    return MPI_SUCCESS;
}

static int count_finalize(bool *was_last)
{
    WITH_TOOL_LOCK();
    REQUIRE_STARTED();
    *was_last = atomic_fetch_sub(&tool_init_count, 1) == 1;
    if (*was_last) {
        cvars_end();
        pvars_end();
    }
    return MPI_SUCCESS;
}

int lu_t_finalize(void)
{
    // Deliver buffered events while their callbacks can still use MPI_T to read them.
    events_deliver_waiting();
    bool was_last = false;
    const int error = count_finalize(&was_last);
    if (was_last)
        registrations_end();
    return error;
}

static bool has_recorder;

void tool_attach_recorder(void)
{
    has_recorder = true;
    tool_count_handles(0);
}

void tool_count_handles(int change)
{
    static const struct lock_observer observer = {pvars_note_lock_wait, events_after_unlock};
    static int handles;
    if (MEASURING_IS_BUILT)
        locks_observe(&observer);
    handles += change;
    assert(handles >= 0);
    store_release(&tool_has_handles, handles > 0);
    store_release(&tool_is_attached, handles > 0 || has_recorder); // pairs with measuring()
}

void tool_forget(const void *object)
{
    if (!load_relaxed(&tool_init_count))
        return;
    WITH_TOOL_LOCK();
    cvars_forget(object);
    pvars_forget(object);
    registrations_forget(object);
}

void *handle_allocate(struct handle_list *list, size_t bytes)
{
    struct handle *handle = list->first_free;
    if (handle) {
        list->first_free = handle->next_free;
        return handle;
    }
    handle = calloc(1, bytes);
    if (handle) {
        handle->list = list;
        handle->next = load_relaxed(&list->first);
        store_release(&list->first, handle);
    }
    return handle;
}

void handle_free(struct handle *handle)
{
    atomic_store(&handle->owner, NULL);
    handle->next_free = handle->list->first_free;
    handle->list->first_free = handle;
}

void *handle_check(const void *given, const struct handle_list *list)
{
    struct handle *handle = (struct handle *)given;
    const bool is_live = (uintptr_t)given >= PREDEFINED_HANDLES && handle->list == list &&
                         atomic_load(&handle->owner);
    return is_live ? handle : NULL;
}

void output_text(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    if (!buffer)
        *length = 0;
    string_copy_out(text, length, buffer);
}

int output_number(int number, int *place)
{
    REQUIRE_STARTED();
    REQUIRE(place, INVALID);
    *place = number;
    return MPI_SUCCESS;
}

int output_index(const char *name, const char *const *names, size_t stride, int count, int *place)
{
    REQUIRE_STARTED();
    REQUIRE(name, INVALID);
    for (int index = 0; index < count; index++)
        if (strcasecmp(*(const char *const *)((const char *)names + index * stride), name) == 0)
            return output_number(index, place);
    return MPI_T_ERR_INVALID_NAME;
}

int output_info(struct info **place)
{
    return place && info_copy(NULL, place) ? MPI_T_ERR_MEMORY : MPI_SUCCESS;
}
