// The MPI_T functions that describe event types and their one source, and that read an event.
#include "mpit/tool_api.h"
#include "registration.h"
#include "tool.h"

#include <string.h>

const struct event_description event_types[] = {
#define EVENT(name, category, bind, description, ...)                  \
    {"lucid_" #name,    description ".",                               \
     #__VA_ARGS__,      sizeof(struct event_##name) / sizeof(int64_t), \
     MPI_T_BIND_##bind, CATEGORY_##category},
#include "events.def"
#undef EVENT
};

int lu_t_event_get_num(int *num_events)
{
    return output_number(EVENT_TYPES, num_events);
}

int lu_t_event_get_index(const char *name, int *event_index)
{
    return output_index(name, &event_types->name, sizeof *event_types, EVENT_TYPES, event_index);
}

int lu_t_event_get_info(int event_index, char *name, int *name_len, int *verbosity,
                        MPI_Datatype *array_of_datatypes, int64_t *array_of_displacements,
                        int *num_elements, MPI_T_enum *enumtype, struct info **info, char *desc,
                        int *desc_len, int *bind)
{
    REQUIRE_INDEX(event_index, EVENT_TYPES);
    const struct event_description *type = &event_types[event_index];
    output_text(type->name, name, name_len);
    output_text(type->description, desc, desc_len);
    OUTPUT(verbosity, category_verbosity(type->category));
    OUTPUT(bind, type->bind);
    for (int i = 0; num_elements && i < *num_elements && i < type->element_count; i++) {
        if (array_of_datatypes)
            array_of_datatypes[i] = MPI_INT64_T;
        if (array_of_displacements)
            array_of_displacements[i] = i * (int64_t)sizeof(int64_t);
    }
    OUTPUT(num_elements, type->element_count);
    const int error = output_enumeration(type->name, type->elements, enumtype);
    return error ? error : output_info(info);
}

int lu_t_source_get_num(int *num_sources)
{
    return output_number(1, num_sources);
}

int lu_t_source_get_info(int source_index, char *name, int *name_len, char *desc, int *desc_len,
                         MPI_T_source_order *ordering, int64_t *ticks_per_second_,
                         int64_t *max_ticks, struct info **info)
{
    REQUIRE_INDEX(source_index, 1);
    output_text("lucid_clock", name, name_len);
    output_text("The clock of all events: the same for all threads and processes of a host.", desc,
                desc_len);
    OUTPUT(ordering, MPI_T_SOURCE_UNORDERED);
    OUTPUT(ticks_per_second_, ticks_per_second);
    OUTPUT(max_ticks, INT64_MAX);
    return output_info(info);
}

int lu_t_source_get_timestamp(int source_index, int64_t *timestamp)
{
    REQUIRE_INDEX(source_index, 1);
    REQUIRE(timestamp, INVALID);
    *timestamp = ticks_now();
    return MPI_SUCCESS;
}

#define REQUIRE_EVENT(output)                \
    REQUIRE_STARTED();                       \
    REQUIRE(event_instance, INVALID_HANDLE); \
    REQUIRE(output, INVALID);                \
    const struct event *event __attribute__((unused)) = (const struct event *)event_instance

int lu_t_event_read(MPI_T_event_instance event_instance, int element_index, void *buffer)
{
    REQUIRE_EVENT(buffer);
    REQUIRE_INDEX(element_index, event_types[event->type].element_count);
    memcpy(buffer, &event->elements[element_index], sizeof(int64_t));
    return MPI_SUCCESS;
}

int lu_t_event_copy(MPI_T_event_instance event_instance, void *buffer)
{
    REQUIRE_EVENT(buffer);
    memcpy(buffer, event->elements, event_types[event->type].element_count * sizeof(int64_t));
    return MPI_SUCCESS;
}

int lu_t_event_get_timestamp(MPI_T_event_instance event_instance, int64_t *event_timestamp)
{
    REQUIRE_EVENT(event_timestamp);
    *event_timestamp = event->timestamp;
    return MPI_SUCCESS;
}

int lu_t_event_get_source(MPI_T_event_instance event_instance, int *source_index)
{
    REQUIRE_EVENT(source_index);
    *source_index = 0;
    return MPI_SUCCESS;
}
