// Attributes: values that the program caches on communicators, datatypes and windows.
//
// Each function may run the program's callbacks, so hold no lock. The owner must handle its own
// predefined keyvals first: these functions reject them.
#pragma once

#include "object/callback.h"

// A member of the object that owns the attributes. Zeroed, it is empty.
struct attributes {
    struct attribute *newest;
    // By keyval; exists from the first long search until the list is empty.
    struct hash_table *index;
};

// The keyval serves only objects of that class.
int keyval_create(const struct object_class *class, struct callback copy, struct callback delete,
                  void *extra_state, int *keyval);
int keyval_free(const struct object_class *class, int *keyval);

int attribute_set(void *owner, struct attributes *attributes, int keyval, void *value);
// `value` is the address of a pointer, which is left alone unless the attribute is found.
int attribute_get(void *owner, struct attributes *attributes, int keyval, void *value, int *found);
int attribute_delete(void *owner, struct attributes *attributes, int keyval);

// Runs the copy callbacks for a duplicate of `owner`. After a failure, `to` holds a partial copy.
int attributes_copy(void *owner, const struct attributes *from, struct attributes *to);
// Deletes all attributes, newest first; call it while the owner is still valid. If a callback
// fails, its attribute and the older ones remain, and the owner should not be freed.
int attributes_clear(void *owner, struct attributes *attributes);
// The same for an owner that must be freed anyway: errors of the callbacks are ignored.
void attributes_discard(void *owner, struct attributes *attributes);

// ---- Attribute values that Fortran has set. The standard says that C sees the address of such an
// integer, so that address is what is stored. The last three functions accept any attribute value.

// The integer has no references yet, and is freed when it has been retained and released.
void *fortran_value_create(MPI_Aint value);
void fortran_value_retain(void *attribute);
void fortran_value_release(void *attribute);
// The integer if Fortran set the attribute, and otherwise the pointer as an integer.
MPI_Aint fortran_value_get(const void *attribute);
