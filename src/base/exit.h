#include "common/compiler.h"
