// Computes, hashes and names type signatures, for --check.
#include "observe/signature.h"

#include "base/fatal.h"
#include "datatype/datatype_api.h"
#include "observe/recorder.h"

#include <stdio.h>
#include <string.h>

struct draft {
    int length;
    uint16_t handles[SIGNATURE_LENGTH];
};

static void append_elements(struct draft *draft, const struct piece *piece, int64_t address)
{
    for (int64_t copy = 0; copy < piece->count && draft->length < SIGNATURE_LENGTH; copy++) {
        const int64_t start = address + piece->offset + copy * piece->stride;
        if (!piece->inner)
            draft->handles[draft->length++] = start / SCALAR_SPACING; // offsets encode types
        for (int64_t i = 0; piece->inner && i < piece->inner->length; i++)
            append_elements(draft, &piece->inner->pieces[i], start);
    }
}

// A signature is a copy, since the program may free a datatype in use. Equal ones are shared.
const struct signature *signature_of(const struct datatype *type)
{
    if (!type || !type->size || type->basic == predefined(MPI_PACKED))
        return NULL;
    struct draft draft;
    draft.length = 0;
    append_elements(&draft, &type->signature, 0);
    uint64_t hash = 0;
    for (int i = 0; i < draft.length; i++)
        hash = hash_step(hash, draft.handles[i]);
    struct recorder *recorder = own_recorder();
    struct signature *signature = cache_slot(recorder, hash, CACHED_SIGNATURE)->value;
    if (signature)
        return signature;
    const size_t bytes = draft.length * sizeof *draft.handles;
    signature = allocate_or_die(sizeof *signature + bytes);
    signature->length = draft.length;
    memcpy(signature->handles, draft.handles, bytes);
    cache_insert(recorder, hash, CACHED_SIGNATURE, signature);
    return signature;
}

static struct datatype *type_of(uint16_t handle)
{
    return predefined((void *)(uintptr_t)handle);
}

uint64_t signature_hash(const struct signature *signature, int64_t bytes)
{
    uint64_t hash = 0;
    for (int i = 0; bytes > 0 && i < SIGNATURE_LENGTH; i++) {
        const uint16_t handle = signature->handles[i % signature->length];
        hash = hash_step(hash, handle);
        bytes -= type_of(handle)->size;
    }
    return hash;
}

// The low half is the first element's type. The high half is the first type that differs, if any.
uint32_t signature_summary(const struct signature *signature)
{
    for (int i = 1; i < signature->length; i++)
        if (signature->handles[i] != signature->handles[0])
            return (uint32_t)signature->handles[i] << 16 | signature->handles[0];
    return signature->handles[0];
}

struct signature_name signature_name(uint32_t summary)
{
    char names[2][MPI_MAX_OBJECT_NAME] = {"MPI_PACKED"};
    for (int i = 0; i < 2; i++)
        if ((uint16_t)(summary >> 16 * i))
            lu_type_get_name(type_of(summary >> 16 * i), names[i], &(int){0});
    struct signature_name name;
    snprintf(name.text, sizeof name.text, *names[1] ? "a mix of %.64s, then %.64s" : "%.64s%.64s",
             names[0], names[1]);
    return name;
}
