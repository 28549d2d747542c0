// Checks the files that the job had open. A restart is refused if an input has changed.
#pragma once

#include "manifest.h"

// Returns zeros if the file is too large to hash, or does not have that stamp.
struct digest digest_of_input(const char *path, struct file_stamp stamp);

// Returns NULL, or an allocated sentence that says how that file has changed.
char *input_check(const struct manifest *manifest, size_t file);
