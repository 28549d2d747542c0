// From the address that a call returns to, to its line of source.
#pragma once

#include "document.h"

#include <elfutils/libdwfl.h>

// Gives the object a "place": "heat.c:40", or without debug information "main+0x1c in heat". With
// it, also "file" and "line". The offset counts from where the program or library is mapped.
void set_source(json_t *object, const char *module, uint64_t offset);

// The compilation unit whose code is at that address, or NULL.
Dwarf_Die *unit_at(Dwfl_Module *code, Dwarf_Addr address, Dwarf_Addr *bias);

// A C++ symbol in its readable form, and any other as it is. The caller frees it.
char *demangled(const char *symbol);
