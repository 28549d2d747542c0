#include "image/store/manifest.h"
