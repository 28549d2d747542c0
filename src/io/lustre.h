// Reads and sets a file's Lustre layout, without Lustre's library. Private to this folder.
#pragma once

#include "io/file_system.h"

#include <fcntl.h>

// Flags of open that create a file with no layout yet: Lustre's O_LOV_DELAY_CREATE.
#define LUSTRE_DELAY_LAYOUT (O_NOCTTY | O_ASYNC)

// Sets the layout of a file opened with LUSTRE_DELAY_LAYOUT. An existing layout is kept, and if
// Lustre refuses `wanted`, the default is set. Returns false if the file still has no layout.
bool lustre_set_striping(int descriptor, struct striping wanted);

// For a composite layout, returns the largest unit and the last component's factor.
struct striping lustre_striping_of(int descriptor);
