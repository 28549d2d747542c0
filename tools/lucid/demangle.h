// Names of functions as the source spells them.
#pragma once

// A C++ symbol in its readable form, and any other as it is. The caller frees it.
char *demangled(const char *symbol);
