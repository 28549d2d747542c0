// The datatype functions and markers that MPI 3.0 removed, and that have no equivalent in MPI 5.0.
#include "legacy.h"

#include "peers/legacy_api.h"

// MPI_LB and MPI_UB are empty datatypes that each set one bound.
before_main static void predefine_markers(void)
{
    static struct datatype markers[2];
    for (int i = 0; i < 2; i++) {
        markers[i] = (struct datatype){.committed = true,
                                       .contiguous = true,
                                       .dense = true,
                                       .permanent = true,
                                       .has_lb = i == 0,
                                       .has_ub = i == 1,
                                       .alignment = 1,
                                       .definition.combiner = MPI_COMBINER_NAMED,
                                       .standard_name = i ? "MPI_UB" : "MPI_LB"};
        object_predefine(&markers[i], &datatype_class, i ? UPPER_MARKER : LOWER_MARKER);
    }
}

int lu_type_bound(struct datatype *datatype, int64_t *extent, int variant)
{
    *extent = (variant == BOUND_EXTENT ? 0 : datatype->lb) +
              (variant == BOUND_LOWER ? 0 : datatype->extent);
    return MPI_SUCCESS;
}
