#include "image/restore/restore.h"
