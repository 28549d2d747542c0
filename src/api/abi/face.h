// What differs between the ABIs, outside their entry points. Each library has its own answers:
// standard_face.c, or peer/face.c.
#pragma once

#include "object/object.h"

// The program's handle for an object, or for NULL that null handle. A handle that is only an int
// is passed, and pointed to, like the low half of this.
uintptr_t face_handle(struct object *object, void *null);
// The standard form of the program's handle at that address.
MPI_Comm face_comm_at(const void *address);

// The same for Fortran's handles, and back: NULL for what names no object of that class.
int face_integer(struct object *object, void *null);
void *face_object(int integer, void *null, struct object_class *class);

// An error code on its way to the program, and from it.
int face_error_out(int code);
int face_error_in(int code);

// Calls the query function of a generalized request with the program's form of a status.
int face_query(int (*function)(void *extra_state, void *status), void *extra_state,
               MPI_Status *status);
