// What a save or a restore has its node's recorder do. All of these give up if they cannot.
#pragma once

#include "tracee.h"

// The name of the recorder whose filter the process is under, or 0.
uint64_t recording_of(struct tracee *tracee);
// Connects to the recorder of that name or, if it is 0, to this node's own, which `start` starts.
// Returns the connection.
int recording_connect(uint64_t name, int (*start)(void), uint64_t lineage, int part);

// Puts the process under the recorder's filter, unless it is already, and keeps its present signal
// handlers from interrupting the calls that the filter shows.
void recording_filter(struct tracee *tracee, const struct saved_process *saved);
_Noreturn void recording_refuse_filter(const char *who, int error);

// Begins a segment. If this process gives up before recording_keep, its copies are dropped.
void recording_begin_checkpoint(const char *home, struct saved_journal *journal);
void recording_keep(void);
// Returns the new segment's number, or 0 with errno set.
uint64_t recording_begin_restart(const char *home);
// Says that the job's changes go unrecorded from here on.
void recording_end(const char *reason);

// If the process's standard input is a pipe or a socket, has the recorder log that and gives the
// process the recorder's pipe instead. Returns whether it is.
bool recording_take_input(const struct manifest *manifest, uint32_t process, struct tracee *tracee);
// The same for a blank process. What the journal has from that segment on comes first.
void recording_replay_input(struct tracee *tracee, const char *home, uint64_t segment);

// No call will announce the writes by way of the descriptors and mappings that exist already.
void recording_announce_open_files(const struct manifest *manifest, int directory,
                                   bool job_goes_on);
// Waits until all records are on disk. Without a recorder it does nothing.
void recording_sync(void);
