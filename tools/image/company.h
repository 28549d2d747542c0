#include "image/node_barrier.h"
