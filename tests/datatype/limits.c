// Datatypes at their edges: very deep, very large, wrong, and those that are found by a query.
// RUN: ranks=1
// RUN: ranks=1 LUCID_VECTOR_WIDTH=32
#include "check.h"

#include <limits.h>

// Level n holds level n - 1 and one more int, in turn after it and before it.
static void check_deep_nesting(void)
{
    enum { DEPTH = 100000 };
    MPI_Datatype type = MPI_INT;
    for (int level = 1; level <= DEPTH; level++) {
        const int own = level % 2;
        MPI_Datatype parts[2], outer;
        MPI_Aint places[2];
        parts[own] = level % 3 ? MPI_INT : MPI_UNSIGNED;
        places[own] = 8L * level + 4 * (level % 5 == 0);
        parts[!own] = type;
        places[!own] = 0;
        MPI_Type_create_struct(2, (int[]){1, 1}, places, parts, &outer);
        if (level > 1)
            MPI_Type_free(&type);
        type = outer;
    }
    MPI_Type_commit(&type);
    int *memory = allocate(8 * (DEPTH + 1)), *packed = allocate(4 * (DEPTH + 1)), position = 0;
    for (int level = 1; level <= DEPTH; level++)
        memory[2 * level + (level % 5 == 0)] = level;
    MPI_Pack(memory, 1, type, packed, 4 * (DEPTH + 1), &position, MPI_COMM_SELF);
    for (int level = 0; level <= DEPTH; level++)
        CHECK_EQUAL(packed[DEPTH / 2 + (level % 2 ? level / 2 + 1 : -level / 2)], level);
    MPI_Type_free(&type);
    free(memory);
    free(packed);
}

static void check_huge(void)
{
    MPI_Datatype huge, wrong = MPI_DATATYPE_NULL;
    MPI_Count size, many = (MPI_Count)1 << 50;
    int narrow;
    MPI_Type_vector_c(many, 3, 5, MPI_SHORT_INT, &huge);
    MPI_Type_size_c(huge, &size);
    CHECK_EQUAL(size, 18 * many);
    MPI_Type_size(huge, &narrow);
    CHECK_EQUAL(narrow, MPI_UNDEFINED);
    MPI_Status status;
    MPI_Status_set_elements_c(&status, huge, 2 * many + 1);
    MPI_Get_count_c(&status, MPI_BYTE, &size);
    CHECK_EQUAL(size, 6 * many + 2);
    MPI_Get_elements_c(&status, huge, &size);
    CHECK_EQUAL(size, 2 * many + 1);
    CHECK_EQUAL(MPI_Type_get_envelope(huge, &narrow, &narrow, &narrow, &narrow), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_contiguous(1024, huge, &wrong), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_hvector(3, 1, LONG_MAX / 2, MPI_INT, &wrong), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){LONG_MIN, 8}, MPI_INT, &wrong),
                MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_resized(MPI_INT, 1, LONG_MAX, &wrong), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pack_size_c(1024, huge, MPI_COMM_SELF, &size), MPI_ERR_COUNT);
    CHECK(wrong == MPI_DATATYPE_NULL);
    MPI_Type_free(&huge);
}

static void check_every_run_length(void)
{
    enum { RUNS = 5, LONGEST = 600 };
    char memory[RUNS * (LONGEST + 3)], packed[RUNS * LONGEST];
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = (char)(i % 251);
    for (int length = 1; length <= LONGEST; length++) {
        MPI_Datatype type;
        int position = 0;
        MPI_Type_vector(RUNS, length, length + 3, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        MPI_Pack(memory, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
        for (int run = 0; run < RUNS; run++)
            CHECK(!memcmp(packed + run * length, memory + run * (length + 3), length));
        MPI_Type_free(&type);
    }
}

static void check_mistakes(void)
{
    MPI_Datatype type = MPI_INT;
    int data[2] = {0}, packed[2], position = 1;
    CHECK_EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Pack(data, 2, type, packed, 8, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(position, 1);
    CHECK_EQUAL(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C,
                                         MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Type_create_darray(2, 0, 1, (int[]){9}, (int[]){MPI_DISTRIBUTE_BLOCK},
                                       (int[]){4}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){8}, MPI_INT, &type);
    MPI_Type_commit(&type);
    CHECK_EQUAL(MPI_Pack(NULL, 1, type, packed, 8, &position, MPI_COMM_SELF), MPI_ERR_BUFFER);
    MPI_Type_free(&type);
    MPI_Datatype outer;
    MPI_Type_contiguous(1, MPI_INT, &type);
    MPI_Type_dup(type, &outer);
    CHECK_EQUAL(MPI_Pack(data, 1, type, packed, 8, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
    MPI_Datatype stale = type;
    MPI_Type_free(&type);
    CHECK_EQUAL(MPI_Type_free(&stale), MPI_ERR_TYPE);
    MPI_Type_free(&outer);
}

static void check_external(const void *value, MPI_Datatype type, const char *expected, int bytes)
{
    char packed[16], twice[16];
    long double back[1];
    MPI_Aint position = 0;
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &position);
    CHECK(position == bytes && !memcmp(packed, expected, bytes));
    position = 0;
    MPI_Unpack_external("external32", packed, bytes, &position, back, 1, type);
    CHECK(!memcmp(back, value, bytes == 2 ? 4 : 8));
    position = 0;
    MPI_Pack_external("external32", back, 1, type, twice, sizeof twice, &position);
    CHECK(!memcmp(twice, expected, bytes));
}

static void check_fortran_kinds(void)
{
    MPI_Datatype type, again;
    int size, arguments[2], unused, types, combiner;
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &size);
    MPI_Type_get_envelope(type, &unused, &unused, &types, &combiner);
    MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
    CHECK(type == again && size == 8 && combiner == MPI_COMBINER_F90_REAL && !types);
    CHECK(arguments[0] == 7 && arguments[1] == MPI_UNDEFINED);
    CHECK_EQUAL(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Type_create_f90_complex(34, 1, &type), MPI_ERR_ARG);
    MPI_Type_create_f90_integer(10, &type);
    MPI_Type_size(type, &size);
    CHECK_EQUAL(size, 8);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    CHECK_EQUAL(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
}

static int count_deletion(MPI_Datatype type, int keyval, void *value, void *state)
{
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void check_names_and_attributes(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length, keyval, deletions = 0;
    MPI_Type_get_name(MPI_2INT, name, &length);
    CHECK(!strcmp(name, "MPI_2INT") && length == 8);
    MPI_Type_get_name(MPI_DATATYPE_NULL, name, &length);
    CHECK(!strcmp(name, "MPI_DATATYPE_NULL"));
    MPI_Type_get_name(MPI_LONG_LONG, name, &length); // a synonym
    CHECK(!strcmp(name, "MPI_LONG_LONG_INT"));
    MPI_Datatype type, copy, decoded;
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_set_name(type, " cell  ");
    MPI_Type_get_name(type, name, &length);
    CHECK(!strcmp(name, " cell"));
    CHECK(MPI_Type_fromint(MPI_Type_toint(type)) == type);

    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &keyval, NULL);
    MPI_Type_set_attr(type, keyval, &deletions);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_contents(copy, 0, 0, 1, NULL, NULL, &decoded);
    MPI_Type_free(&decoded);
    CHECK_EQUAL(deletions, 0);
    MPI_Type_free(&type);
    MPI_Type_free(&copy);
    CHECK_EQUAL(deletions, 2);
    MPI_Type_free_keyval(&keyval);
}

int main(void)
{
    int size;
    MPI_Type_size(MPI_DOUBLE_INT, &size);
    CHECK_EQUAL(size, 12);
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    check_deep_nesting();
    check_huge();
    check_every_run_length();
    check_mistakes();
    check_external(&(long){-2}, MPI_LONG, "\xff\xff\xff\xfe", 4);
    check_external(&(unsigned long){0xfffffffe}, MPI_UNSIGNED_LONG, "\xff\xff\xff\xfe", 4);
    check_external(L"\x20ac", MPI_WCHAR, "\x20\xac", 2);
    check_external(&(long double){-1.5L}, MPI_LONG_DOUBLE, (char[16]){"\xbf\xff\x80"}, 16);
    check_external((float[]){1, 2}, MPI_COMPLEX, "\x3f\x80\0\0\x40\0\0", 8);
    check_fortran_kinds();
    check_names_and_attributes();
    return MPI_Finalize();
}
