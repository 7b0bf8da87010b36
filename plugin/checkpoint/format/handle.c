#include "checkpoint/format/handle.h"

#include "base/crc.h"
#include "base/text.h"
#include "objects/envelope.h"
#include "store/url.h"

#include <stdlib.h>
#include <string.h>

/* The size of an inline handle at the highest allowed value of the option max_state_size. */
#define LARGEST_STORED_FORM (CKPT_ENVELOPE_HEAD_BYTES + 1 + CKPT_GIB + CKPT_ENVELOPE_TAIL_BYTES)

static const char LETTERS[] = "CKH";

/* The second format adds the size of the blocks. Only a handle that needs it has it, so that
 * earlier releases read all others. */
enum { PLAIN_FORMAT = 1, SMALL_BLOCKS_FORMAT = 2 };

size_t
ckpt_extent_crc_count(const ckpt_extent *extent)
{
    bool summed = extent->kind == CKPT_HANDLE_OBJECT || extent->kind == CKPT_HANDLE_PACKED;

    return summed ? ckpt_block_count(extent->halvings, extent->length) : 0;
}

bool
ckpt_extent_is_sound(const ckpt_extent *extent)
{
    return extent->kind <= CKPT_HANDLE_UNCHECKED && extent->scope <= CKPT_SCOPE_TASK_OWNED &&
           ckpt_is_segment(extent->name) && extent->length <= INT64_MAX &&
           extent->offset <= (extent->kind == CKPT_HANDLE_PACKED ? INT64_MAX - extent->length : 0);
}

ckpt_handle *
ckpt_handle_new(const ckpt_extent *extent, bool with_payload)
{
    const char *name = extent->name ? extent->name : "";
    size_t payload_size = !with_payload ? 0
                          : extent->kind == CKPT_HANDLE_INLINE
                              ? extent->length
                              : ckpt_extent_crc_count(extent) * sizeof(uint32_t);
    ckpt_handle *handle = malloc(sizeof *handle + payload_size + strlen(name) + 1);

    if (handle) {
        char *room = (char *)(handle + 1);

        *handle = (ckpt_handle){1, *extent, .payload = with_payload ? room : NULL};
        handle->extent.name = memcpy(room + payload_size, name, strlen(name) + 1);
    }
    return handle;
}

ckpt_handle *
ckpt_handle_with_crcs(const ckpt_extent *extent, const uint32_t *crcs)
{
    ckpt_handle *handle = ckpt_handle_new(extent, true);

    if (handle && crcs)
        memcpy(handle->payload, crcs, ckpt_extent_crc_count(extent) * sizeof *crcs);
    return handle;
}

ckpt_status
ckpt_handle_flush(const ckpt_handle *handle, const ckpt_deadline *deadline, ckpt_error **error)
{
    return handle->pending && handle->pending->flush
               ? handle->pending->flush(handle, deadline, error)
               : CKPT_OK;
}

ckpt_status
ckpt_handle_wait(const ckpt_handle *handle, bool crcs_only, const ckpt_deadline *deadline,
                 ckpt_error **error)
{
    ckpt_status status = crcs_only ? CKPT_OK : ckpt_handle_flush(handle, deadline, error);

    if (status != CKPT_OK || !handle->pending)
        return status;
    return handle->pending->wait(handle, crcs_only, deadline, error);
}

const uint32_t *
ckpt_handle_crcs(const ckpt_handle *handle)
{
    if (ckpt_extent_crc_count(&handle->extent) == 0)
        return NULL;
    return handle->payload ? handle->payload : handle->pending->crcs(handle);
}

uint32_t
ckpt_handle_crc_at(const ckpt_handle *handle, uint64_t start)
{
    return ckpt_crc_join(ckpt_handle_crcs(handle), handle->extent.halvings, start,
                         ckpt_min(handle->extent.length - start, CKPT_BLOCK_BYTES));
}

static void
write_stored_form(const ckpt_handle *handle, ckpt_buffer *form)
{
    const ckpt_extent *extent = &handle->extent;
    const uint32_t *crcs = ckpt_handle_crcs(handle);

    ckpt_envelope_begin_format(form, LETTERS,
                               extent->halvings > 0 ? SMALL_BLOCKS_FORMAT : PLAIN_FORMAT);
    ckpt_buffer_add_integer(form, extent->kind, 1);
    if (extent->kind == CKPT_HANDLE_INLINE) {
        ckpt_buffer_add(form, handle->payload, extent->length);
    } else {
        ckpt_buffer_add_integer(form, extent->scope, 1);
        ckpt_buffer_add_integer(form, extent->home, 4);
        ckpt_buffer_add_integer(form, strlen(extent->name), 1);
        ckpt_buffer_add_text(form, extent->name);
        ckpt_buffer_add_integer(form, extent->offset, 8);
        ckpt_buffer_add_integer(form, extent->length, 8);
    }
    if (extent->halvings > 0)
        ckpt_buffer_add_integer(form, CKPT_BLOCK_BITS - extent->halvings, 1);
    for (size_t i = 0; crcs && i < ckpt_extent_crc_count(extent); i++)
        ckpt_buffer_add_integer(form, crcs[i], 4);
    ckpt_buffer_add_crc(form);
}

static void
free_stored_form(ckpt_buffer *form)
{
    if (form)
        ckpt_buffer_free(form);
    free(form);
}

ckpt_status
ckpt_handle_encode(ckpt_handle *handle, const void **bytes, size_t *size, ckpt_error **error)
{
    ckpt_buffer *form = handle->stored_form;

    if (!form) {
        ckpt_buffer *made = calloc(1, sizeof *made);

        if (made)
            write_stored_form(handle, made);
        if (!made || made->failed) {
            free_stored_form(made);
            return ckpt_no_memory(error);
        }
        if (atomic_compare_exchange_strong(&handle->stored_form, &form, made))
            form = made;
        else
            free_stored_form(made);
    }
    *bytes = form->data;
    *size = form->length;
    return CKPT_OK;
}

static bool
read_block_size(ckpt_cursor *cursor, ckpt_extent *extent)
{
    uint64_t bits = ckpt_cursor_integer(cursor, 1);

    if (bits < CKPT_BLOCK_BITS - CKPT_MAX_HALVINGS || bits >= CKPT_BLOCK_BITS)
        return false;
    extent->halvings = CKPT_BLOCK_BITS - (unsigned)bits;
    return ckpt_extent_crc_count(extent) > 1;
}

static bool
read_extent(ckpt_cursor *cursor, unsigned format, ckpt_extent *extent, char name[UINT8_MAX + 1])
{
    extent->kind = (ckpt_handle_kind)ckpt_cursor_integer(cursor, 1);
    if (extent->kind == CKPT_HANDLE_INLINE) {
        extent->length = cursor->left;
        return !cursor->failed && format == PLAIN_FORMAT;
    }
    extent->scope = (ckpt_scope)ckpt_cursor_integer(cursor, 1);
    extent->home = (uint32_t)ckpt_cursor_integer(cursor, 4);

    size_t name_length = ckpt_cursor_integer(cursor, 1);
    const char *name_bytes = ckpt_cursor_bytes(cursor, name_length);
    if (!name_bytes)
        return false;
    memcpy(name, name_bytes, name_length);
    name[name_length] = '\0';
    extent->name = name;
    extent->offset = ckpt_cursor_integer(cursor, 8);
    extent->length = ckpt_cursor_integer(cursor, 8);
    if (format == SMALL_BLOCKS_FORMAT && !read_block_size(cursor, extent))
        return false;
    return !cursor->failed && strlen(name) == name_length && ckpt_extent_is_sound(extent) &&
           cursor->left == ckpt_extent_crc_count(extent) * 4;
}

ckpt_status
ckpt_handle_decode(const void *bytes, size_t size, ckpt_handle **handle, ckpt_error **error)
{
    ckpt_cursor cursor;
    char name[UINT8_MAX + 1];
    ckpt_extent extent = {0};
    unsigned format;

    if (size > LARGEST_STORED_FORM)
        return ckpt_fail(error, CKPT_TOO_LARGE, "a handle may have at most 1 GiB and 9 bytes");

    ckpt_status status = ckpt_envelope_open_format(bytes, size, LETTERS, SMALL_BLOCKS_FORMAT,
                                                   &format, &cursor, error);
    if (status != CKPT_OK) {
        ckpt_error_wrap(error, status, "reading a handle");
        return status;
    }
    if (!read_extent(&cursor, format, &extent, name))
        return ckpt_fail(error, CKPT_DAMAGED,
                         "the handle's bytes are damaged: a field is malformed");

    *handle = ckpt_handle_new(&extent, true);
    if (!*handle)
        return ckpt_no_memory(error);
    if (extent.kind == CKPT_HANDLE_INLINE)
        memcpy((*handle)->payload, cursor.at, extent.length);
    for (size_t i = 0; i < ckpt_extent_crc_count(&extent); i++)
        ((uint32_t *)(*handle)->payload)[i] = (uint32_t)ckpt_cursor_integer(&cursor, 4);
    return CKPT_OK;
}

ckpt_handle *
ckpt_handle_retain(ckpt_handle *handle)
{
    handle->references++;
    return handle;
}

void
ckpt_handle_release(ckpt_handle *handle)
{
    if (!handle || --handle->references > 0)
        return;
    if (handle->pending)
        handle->pending->release(handle);
    free_stored_form(handle->stored_form);
    free(handle);
}
