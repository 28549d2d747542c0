// Finds the value that a setting had on a rank, whichever release of Lucid the rank ran.
#include "recording.h"

// A rank_record of JOURNAL_LAYOUT_1 holds these settings, and then each collective's algorithm.
static const char layout_1_names[] =
    "channels, ring_cells, ring_bytes, overflow_limit, single_copy, transport, net_provider, "
    "net_interface, net_library, net_timeout, eager_limit, tray_limit, single_copy_limit, "
    "unexpected_limit, spin_time, lock_granularity, lock_kind, event_buffer, vector_width, "
    "connect_timeout, initial_errhandler, stage_bytes, bcast_slots_above, reduce_slices_above, "
    "allreduce_slices_above, scan_slices_above, allgather_slots_above, board_limit, "
    "alias_in_place, hosts, ssh, ssh_fanout, host_timeout, settings_file, backtrace, "
    "memory_alloc_kinds, file_buffer, file_strided_writes, file_sync_on_close, deadlock, report, "
    "trace, trace_limit, check";

static int64_t value_in_layout_1(const struct rank_record *record, const struct setting *setting)
{
    const int count = names_count(layout_1_names);
    if (setting->is_algorithm)
        return record->layout_1_settings[count + (setting->value - settings.algorithms)];
    const char *name = setting->name + strlen("lucid_");
    const int index = names_find(layout_1_names, name, strlen(name));
    return index < 0 ? setting->initial : record->layout_1_settings[index];
}

int64_t setting_of_rank(const struct recording *recording, int rank, const struct setting *setting)
{
    const struct rank_record *record = recording->rank_records[rank];
    if (record->layout == JOURNAL_LAYOUT_1)
        return value_in_layout_1(record, setting);
    const struct chunk *chunk = chunk_at(node_of(recording, rank), record->settings);
    for (size_t i = 0; chunk && i < chunk->used / sizeof(struct stored_setting); i++) {
        const struct stored_setting *stored = (const struct stored_setting *)chunk->data + i;
        if (strncmp(stored->name, setting->name, NAME_ROOM) == 0)
            return stored->value;
    }
    return setting->initial;
}
