#include "image/save/save.h"
