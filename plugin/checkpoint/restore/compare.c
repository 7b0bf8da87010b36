#include "checkpoint/restore/compare.h"

#include "base/crc.h"
#include "base/fileio.h"

#include <stdlib.h>
#include <string.h>

ckpt_status
ckpt_handle_compare(const ckpt_handle *handle, int fd, uint64_t offset,
                    const ckpt_deadline *deadline, bool *is_equal, ckpt_error **error)
{
    const ckpt_extent *extent = &handle->extent;
    const uint64_t block = CKPT_BLOCK_BYTES;
    char *bytes = malloc(block);
    ckpt_status status = bytes ? CKPT_OK : ckpt_no_memory(error);

    *is_equal = extent->kind != CKPT_HANDLE_UNCHECKED;
    for (uint64_t done = 0; status == CKPT_OK && *is_equal && done < extent->length;
         done += block) {
        size_t size = extent->length - done < block ? extent->length - done : block;

        status = ckpt_deadline_check(deadline, error);
        if (status == CKPT_OK)
            status = ckpt_read_at(fd, bytes, size, offset + done, "the file to compare", error);
        if (status == CKPT_OK && extent->kind == CKPT_HANDLE_INLINE)
            *is_equal = memcmp(bytes, (const char *)handle->payload + done, size) == 0;
        else if (status == CKPT_OK)
            *is_equal = ckpt_crc(0, bytes, size) == ckpt_handle_crc_at(handle, done);
    }
    free(bytes);
    return status;
}
