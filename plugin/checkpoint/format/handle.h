/* Handles, which hold or point to state, and their stored form. Immutable and refcounted. */
#ifndef CKPT_CHECKPOINT_FORMAT_HANDLE_H
#define CKPT_CHECKPOINT_FORMAT_HANDLE_H

#include "base/buffer.h"
#include "base/wait.h"

#include <stdatomic.h>

/* The values of these two enums are part of the stored format. Do not renumber them. */
typedef enum {
    CKPT_HANDLE_INLINE,
    CKPT_HANDLE_OBJECT,
    CKPT_HANDLE_PACKED,   /* A range of a pack, which holds several streams. */
    CKPT_HANDLE_UNCHECKED /* An object that another program wrote, with no CRCs. */
} ckpt_handle_kind;

typedef enum { CKPT_SCOPE_EXCLUSIVE, CKPT_SCOPE_SHARED, CKPT_SCOPE_TASK_OWNED } ckpt_scope;

enum { CKPT_NAME_DIGITS = 32 };

/* The CRCs of so many blocks still fit in a handle's stored form. */
enum { CKPT_MAX_HANDLE_BLOCKS = 250000000 };

typedef struct {
    ckpt_handle_kind kind;
    ckpt_scope scope;
    uint32_t home; /* A hash of the folder it was written to; see ckpt_resolver_home(). */
    const char *name;
    uint64_t offset;
    uint64_t length;
    unsigned halvings; /* Of the blocks that it has CRCs for; see crc.h. 0 if there is only one. */
} ckpt_extent;

/* Callbacks from a handle to the write that is storing its bytes. save/ implements them. */
typedef struct {
    /* Starts a write that is being held back, as an open pack is. May be NULL. */
    ckpt_status (*flush)(const ckpt_handle *handle, const ckpt_deadline *deadline,
                         ckpt_error **error);
    ckpt_status (*wait)(const ckpt_handle *handle, bool crcs_only, const ckpt_deadline *deadline,
                        ckpt_error **error);
    const uint32_t *(*crcs)(const ckpt_handle *handle);
    void (*release)(ckpt_handle *handle);
} ckpt_pending_write;

struct ckpt_handle {
    atomic_size_t references;
    ckpt_extent extent;
    void *payload; /* If inline, the state. Otherwise its CRCs, or NULL if the upload has them. */

    /* All NULL for a handle decoded from bytes. Only save/ dereferences `upload` and `packer`. */
    const ckpt_pending_write *pending;
    ckpt_storage *storage;
    struct ckpt_upload *upload;
    struct ckpt_packer *packer;

    _Atomic(ckpt_buffer *) stored_form;
};

/* With `with_payload`, allocates a payload for the caller to fill. NULL when out of memory. */
ckpt_handle *ckpt_handle_new(const ckpt_extent *extent, bool with_payload);

/* Makes a handle that is not inline, with a copy of `crcs`. NULL when out of memory. */
ckpt_handle *ckpt_handle_with_crcs(const ckpt_extent *extent, const uint32_t *crcs);

/* Starts the handle's upload if it is being held back. Does not wait for it to end. */
ckpt_status ckpt_handle_flush(const ckpt_handle *handle, const ckpt_deadline *deadline,
                              ckpt_error **error);

/* Waits until the state is durable or, with `crcs_only`, until ckpt_handle_crcs() is valid. */
ckpt_status ckpt_handle_wait(const ckpt_handle *handle, bool crcs_only,
                             const ckpt_deadline *deadline, ckpt_error **error);

/* One CRC for each of its own blocks, whose size differs among handles. */
const uint32_t *ckpt_handle_crcs(const ckpt_handle *handle);
size_t ckpt_extent_crc_count(const ckpt_extent *extent);

/* The CRC of the CKPT_BLOCK_BYTES from `start`, a multiple of that, or of the rest if it is less.
 * It is the same whatever the size of the handle's blocks. The handle must have CRCs. */
uint32_t ckpt_handle_crc_at(const ckpt_handle *handle, uint64_t start);

/* Validates an extent read from the store: false if no writer could have produced it. */
bool ckpt_extent_is_sound(const ckpt_extent *extent);

/* Gives the stored form, which the handle owns. The handle's CRCs must already be known. */
ckpt_status ckpt_handle_encode(ckpt_handle *handle, const void **bytes, size_t *size,
                               ckpt_error **error);
ckpt_status ckpt_handle_decode(const void *bytes, size_t size, ckpt_handle **handle,
                               ckpt_error **error);

ckpt_handle *ckpt_handle_retain(ckpt_handle *handle);
void ckpt_handle_release(ckpt_handle *handle);

#endif
