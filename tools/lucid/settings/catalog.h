// The catalog: everything that MPI_T lists, as JSON.
#pragma once

#include <jansson.h>

// An array of categories, parents first. Each has a name, a parent, a description, and the arrays
// "settings", "variables" and "events". The caller frees it.
json_t *catalog_read(void);
