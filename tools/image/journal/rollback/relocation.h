// Follows a job's files when the folder that holds them and their checkpoints has been moved.
#pragma once

// Both are NULL if nothing has moved.
struct relocation {
    char *from, *to;
};

// Finds the highest moved folder above the checkpoint directory, from its old and new paths.
struct relocation relocation_between(const char *old_home, const char *new_home);
void relocation_free(struct relocation *relocation);

// The caller frees the path.
char *relocate(const struct relocation *relocation, const char *path);
