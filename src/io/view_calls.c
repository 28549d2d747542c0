// The calls that set a file's view and ask about it.
#include "coll/coll.h"
#include "comm/failure.h"
#include "datatype/build.h"
#include "io/access.h"
#include "io/file_api.h"
#include "io/pointer.h"
#include "object/scoped.h"

int lu_file_get_byte_offset(struct file *fh, int64_t offset, int64_t *disp)
{
    int64_t view_byte;
    TRY(view_offset_to_byte(&fh->view, offset, 1, &view_byte));
    *disp = view_locate(&fh->view, view_byte);
    return MPI_SUCCESS;
}

static int prepare_view(struct file *file, struct view *view, int64_t disp, struct datatype *etype,
                        struct datatype *filetype, const char *datarep)
{
    if (file->split)
        return error_set(MPI_ERR_IO, "a split collective access of \"%s\" has not ended",
                         file->disk.path);
    if (disp == MPI_DISPLACEMENT_CURRENT && file->amode & MPI_MODE_SEQUENTIAL) {
        TRY(shared_pointer_add(file, 0, &disp));
        TRY(lu_file_get_byte_offset(file, disp, &disp));
    }
    return view_make(view, disp, etype, filetype, datarep, !(file->amode & MPI_MODE_RDONLY));
}

int lu_file_set_view(struct file *fh, int64_t disp, struct datatype *etype,
                     struct datatype *filetype, const char *datarep, struct info *info)
{
    TRY(collectives_await(fh));
    if (fh->amode & MPI_MODE_SEQUENTIAL) // no rank may still be moving the shared pointer
        TRY(coll_barrier(fh->comm));
    struct view view = {0};
    int error = prepare_view(fh, &view, disp, etype, filetype, datarep);
    if (!error)
        error = hints_take(&fh->hints, fh->comm, info);
    error = agree_on_error(fh->comm, error);
    view_release(error ? &view : &fh->view);
    if (error)
        return error;
    fh->view = view;
    store_relaxed(&fh->pointer, 0);
    return shared_pointer_set(fh, 0);
}

// Returns a duplicate that the program must free, or a predefined type itself.
static int copy_for_program(struct datatype *type, struct datatype **copy)
{
    *copy = type;
    if (type->permanent)
        return MPI_SUCCESS;
    *copy = NULL;
    const struct definition definition = {MPI_COMBINER_DUP, .types = &type, .type_count = 1};
    TRY(type_create(definition, ARGUMENTS({0}), copy));
    (*copy)->committed = true;
    return MPI_SUCCESS;
}

int lu_file_get_view(struct file *fh, int64_t *disp, struct datatype **etype,
                     struct datatype **filetype, char *datarep)
{
    *disp = fh->view.displacement;
    memcpy(datarep, fh->view.datarep->name, strlen(fh->view.datarep->name) + 1);
    TRY(copy_for_program(fh->view.etype, etype));
    return copy_for_program(fh->view.filetype, filetype);
}

int lu_file_get_type_extent(struct file *fh, struct datatype *datatype, int64_t *extent)
{
    scoped_object struct datatype *layout = NULL;
    TRY(datarep_layout(fh->view.datarep, datatype, &layout));
    *extent = layout->extent;
    return MPI_SUCCESS;
}
