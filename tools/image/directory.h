#include "image/store/directory.h"
