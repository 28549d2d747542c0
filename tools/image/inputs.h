// The files that a job had open only to read. A restart is refused unless they are what they were.
#pragma once

#include "manifest.h"

// Zeros if the file is large, or does not have that stamp.
struct digest digest_of_input(const char *path, struct file_stamp stamp);

// Returns NULL, or a sentence that says what has become of that file. The caller frees it.
char *input_check(const struct manifest *manifest, size_t file);
