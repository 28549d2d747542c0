// Opens a library that only some jobs need.
#pragma once

struct library_function {
    const char *name;
    void *pointer; // the address of the pointer to set
};

// The list ends with a NULL name. Returns NULL, or the loader's reason.
const char *library_load(const char *file, const struct library_function *functions);
