// Reads and sets the layout of a file on Lustre, with no help from Lustre's library.
#pragma once

#include "io/file_system.h"

#include <fcntl.h>

// Flags of open that create a file with no layout yet: Lustre's O_LOV_DELAY_CREATE.
#define LUSTRE_DELAY_LAYOUT (O_NOCTTY | O_ASYNC)

// For a file that was opened with those flags. One that has a layout keeps it, and one that is
// refused this layout gets the default. Returns false if it still has none.
bool lustre_set_striping(int descriptor, struct striping wanted);

// Of a layout that changes along the file, the largest unit and the last factor.
struct striping lustre_striping_of(int descriptor);
