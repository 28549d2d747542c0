// A node's recording, packed to be sent; and the recording of a whole job, made of those.
#pragma once

#include "recording.h"

// Writes nothing if nothing was recorded.
void parcel_write(FILE *out, const struct running_job *job);

// Takes over the survey. The recording's ticks are then nanoseconds on one host's clock.
struct recording parcels_join(struct survey survey);
