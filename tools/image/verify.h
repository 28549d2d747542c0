#include "image/store/verify.h"
