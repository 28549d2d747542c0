#include "image/store/format.h"
