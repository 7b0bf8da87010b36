#include "tree/meta.h"

#include "base/index.h"
#include "common/utf8.h"
#include "tree/failure.h"
#include "tree/format.h"

#include <string.h>

static bool
is_utf8(const char *text)
{
    uint32_t code_point;

    for (size_t left = strlen(text), length; left > 0; left -= length, text += length) {
        if ((length = ckpt_utf8_decode(text, left, &code_point)) == 0)
            return false;
    }
    return true;
}

static const char *
fault_of(const char *name, const char *value, ckpt_index *earlier)
{
    if (!value)
        return "has no value";
    if (name[0] == '\0')
        return "has no name";
    if (!is_utf8(name) || !is_utf8(value))
        return "is not UTF-8";
    return ckpt_index_get(earlier, name) ? "is given twice" : NULL;
}

ckpt_status
ckpt_meta_encode(const char *const *pairs, ckpt_buffer *bytes, ckpt_error **error)
{
    ckpt_index names = {0};
    ckpt_status status = CKPT_OK;

    for (const char *const *pair = pairs; status == CKPT_OK && pair && pair[0]; pair += 2) {
        const char *fault = fault_of(pair[0], pair[1], &names);

        if (fault) {
            status =
                ckpt_tree_fail(error, CKPT_INVALID, "the metadata '%.200s' %s", pair[0], fault);
        } else if (bytes->length + strlen(pair[0]) + strlen(pair[1]) + 2 > TREE_MAX_META) {
            status =
                ckpt_fail(error, CKPT_TOO_LARGE,
                          "the metadata passes the limit of 64 KiB; put it in a file of the tree");
        } else {
            ckpt_buffer_add(bytes, pair[0], strlen(pair[0]) + 1);
            ckpt_buffer_add(bytes, pair[1], strlen(pair[1]) + 1);
            status = ckpt_index_put_key(&names, pair[0], error);
        }
    }
    ckpt_index_clear(&names, false);
    return status == CKPT_OK ? ckpt_buffer_check(bytes, error) : status;
}

void
ckpt_meta_visit(const char *bytes, size_t size, ckpt_meta_fn visit, void *context)
{
    for (size_t at = 0; visit && at < size;) {
        const char *name = bytes + at;
        const char *value = name + strlen(name) + 1;

        visit(context, name, value);
        at = (size_t)(value - bytes) + strlen(value) + 1;
    }
}
