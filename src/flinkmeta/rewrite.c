/*
 * Replaces the paths in Flink's `_metadata`. No enclosing record stores a length or an offset, so
 * nothing else needs to change.
 */
#include "common/utf8.h"
#include "flinkmeta.h"
#include "tags.h"
#include "utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void
put_integer(FILE *out, uint64_t value, int width)
{
    while (width-- > 0)
        (void)putc((int)(value >> 8 * width & 0xff), out);
}

/* Write `path` in Java's modified UTF-8, where a code point past U+FFFF is two surrogates of three
 * bytes each. This and put_reference() give NULL on success, or what is wrong with the path. */
static const char *
put_path(FILE *out, const char *path)
{
    size_t size = 0;

    for (const uint8_t *at = (const uint8_t *)path; *at != 0; at++)
        size += *at >= 0xf0 ? 3 : 1;
    if (size == 0 || size > UINT16_MAX)
        return size == 0 ? "is empty" : "passes the limit of 65,535 bytes";
    put_integer(out, size, 2);
    for (size_t left = strlen(path), width; left > 0; path += width, left -= width) {
        uint32_t code;
        uint8_t bytes[4];

        width = ckpt_utf8_decode(path, left, &code);
        if (width == 0)
            return "is not UTF-8";
        if (code > 0xffff) {
            (void)fwrite(bytes, 1, flink_encode_utf8(0xd800 | (code - 0x10000) >> 10, bytes), out);
            code = 0xdc00 | (code & 0x3ff);
        }
        (void)fwrite(bytes, 1, flink_encode_utf8(code, bytes), out);
    }
    return NULL;
}

static const char *
put_reference(FILE *out, const flink_metadata *metadata, const flink_reference *reference,
              const char *path)
{
    const char *slash = strchr(path, '/');
    bool is_relative = slash == NULL || (slash > path && slash[-1] != ':');

    if (reference->kind == FLINK_SEGMENT || reference->kind == FLINK_MERGING_FOLDER)
        return is_relative ? "is relative, which file merging does not allow" : put_path(out, path);
    if (is_relative && !flink_allows_relative_paths(metadata))
        return "is relative, which formats 1 and 2 do not allow";
    put_integer(out, is_relative ? TAG_RELATIVE_FILE : TAG_ABSOLUTE_FILE, 1);
    if (!is_relative)
        put_integer(out, (uint64_t)reference->length, 8);

    const char *fault = put_path(out, path);
    if (is_relative)
        put_integer(out, (uint64_t)reference->length, 8);
    return fault;
}

flink_status
flink_metadata_rewrite(const void *bytes, size_t size, const flink_metadata *metadata,
                       flink_rename_fn rename, void *context, void **result, size_t *result_size,
                       flink_error *error)
{
    char *written = NULL;
    FILE *out = open_memstream(&written, result_size);
    const char *fault = NULL;
    size_t done = 0;

    for (size_t i = 0; out != NULL && fault == NULL && i < metadata->reference_count; i++) {
        const flink_reference *reference = &metadata->references[i];
        const char *path = rename(context, reference);

        if (path != NULL) {
            (void)fwrite((const char *)bytes + done, 1, reference->from - done, out);
            fault = put_reference(out, metadata, reference, path);
            done = reference->to;
        }
    }

    bool is_whole = out != NULL &&
                    fwrite((const char *)bytes + done, 1, size - done, out) == size - done &&
                    !ferror(out);
    is_whole &= out != NULL && fclose(out) == 0 && written != NULL;
    if (is_whole && fault == NULL) {
        *result = written;
        return FLINK_OK;
    }
    free(written);
    *result = NULL;
    if (fault != NULL) {
        (void)snprintf(error->message, sizeof error->message, "a new path %s", fault);
        return FLINK_UNSUPPORTED;
    }
    (void)snprintf(error->message, sizeof error->message, "out of memory");
    return FLINK_NO_MEMORY;
}
