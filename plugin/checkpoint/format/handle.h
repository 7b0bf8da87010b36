/* Handles, and their stored form. A handle never changes, and is shared by counting references. */
#ifndef CKPT_CHECKPOINT_FORMAT_HANDLE_H
#define CKPT_CHECKPOINT_FORMAT_HANDLE_H

#include "base/buffer.h"
#include "base/wait.h"

#include <stdatomic.h>

/* The values of both are stored. */
typedef enum {
    CKPT_HANDLE_INLINE,
    CKPT_HANDLE_OBJECT,
    CKPT_HANDLE_PACKED,   /* A range of an object that holds others too. */
    CKPT_HANDLE_UNCHECKED /* An object that another program wrote, with no CRCs. */
} ckpt_handle_kind;

typedef enum { CKPT_SCOPE_EXCLUSIVE, CKPT_SCOPE_SHARED, CKPT_SCOPE_TASK_OWNED } ckpt_scope;

enum { CKPT_NAME_DIGITS = 32 };

typedef struct {
    ckpt_handle_kind kind;
    ckpt_scope scope;
    uint32_t home; /* A hash of the folder that it was written to; see ckpt_resolver_home(). */
    const char *name;
    uint64_t offset;
    uint64_t length;
} ckpt_extent;

/* How a handle reaches the write that is storing its bytes. save/ supplies these. */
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
    void *payload; /* The bytes if inline; else the CRCs, or NULL where the upload has them. */

    /* All NULL for a handle that was read from stored bytes. Only save/ follows the last two. */
    const ckpt_pending_write *pending;
    ckpt_storage *storage;
    struct ckpt_upload *upload;
    struct ckpt_packer *packer;

    _Atomic(ckpt_buffer *) stored_form;
};

/* The caller fills in the payload, for which there is room if `with_payload`. NULL: no memory. */
ckpt_handle *ckpt_handle_new(const ckpt_extent *extent, bool with_payload);

/* One that is not inline, with a copy of `crcs`. NULL: no memory. */
ckpt_handle *ckpt_handle_with_crcs(const ckpt_extent *extent, const uint32_t *crcs);

/* Sees to it that the state is on its way. */
ckpt_status ckpt_handle_flush(const ckpt_handle *handle, const ckpt_deadline *deadline,
                              ckpt_error **error);

/* Waits until the state is durable, or if `crcs_only`, until ckpt_handle_crcs() is right. */
ckpt_status ckpt_handle_wait(const ckpt_handle *handle, bool crcs_only,
                             const ckpt_deadline *deadline, ckpt_error **error);

const uint32_t *ckpt_handle_crcs(const ckpt_handle *handle);
size_t ckpt_extent_crc_count(const ckpt_extent *extent);

/* Whether a stored extent is one that a writer could have made. */
bool ckpt_extent_is_sound(const ckpt_extent *extent);

/* The bytes belong to the handle. Its CRCs must be known. */
ckpt_status ckpt_handle_encode(ckpt_handle *handle, const void **bytes, size_t *size,
                               ckpt_error **error);
ckpt_status ckpt_handle_decode(const void *bytes, size_t size, ckpt_handle **handle,
                               ckpt_error **error);

ckpt_handle *ckpt_handle_retain(ckpt_handle *handle);
void ckpt_handle_release(ckpt_handle *handle);

#endif
