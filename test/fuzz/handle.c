/*
 * The input is a handle without its CRC. An accepted handle must encode to the same bytes, must not
 * name an object outside its folder, and must be refused once a bit is flipped.
 */
#include "support/fuzz.h"

#include "checkpoint/format/handle.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_buffer stored = fuzz_add_crc(data, size);
    ckpt_handle *handle = NULL;
    ckpt_error *error = NULL;

    if (fuzz_succeeded(ckpt_handle_decode(stored.data, stored.length, &handle, &error), &error)) {
        const ckpt_extent *extent = &handle->extent;
        const void *again;
        size_t again_size;

        REQUIRE(ckpt_handle_encode(handle, &again, &again_size, NULL) == CKPT_OK);
        REQUIRE(fuzz_same_bytes(again, again_size, stored.data, stored.length));
        REQUIRE(extent->offset <= INT64_MAX && extent->length <= INT64_MAX - extent->offset);
        REQUIRE(extent->kind == CKPT_HANDLE_INLINE ||
                (fuzz_is_plain_path(extent->name) && !strchr(extent->name, '/')));
        ckpt_handle_release(handle);

        stored.data[data[size - 1] % stored.length] ^= 1;
        REQUIRE(ckpt_handle_decode(stored.data, stored.length, &handle, NULL) == CKPT_DAMAGED);
    }
    ckpt_buffer_free(&stored);
    return 0;
}
