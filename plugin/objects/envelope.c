#include "objects/envelope.h"

#include "store/batch.h"

#include <string.h>

enum { FORMAT = 1, LETTERS = 3, MAX_READS = 3 };

void
ckpt_envelope_begin_format(ckpt_buffer *bytes, const char *letters, unsigned format)
{
    ckpt_buffer_add(bytes, letters, LETTERS);
    ckpt_buffer_add_integer(bytes, format, 1);
}

void
ckpt_envelope_begin(ckpt_buffer *bytes, const char *letters)
{
    ckpt_envelope_begin_format(bytes, letters, FORMAT);
}

ckpt_status
ckpt_envelope_open_format(const void *bytes, size_t size, const char *letters, unsigned newest,
                          unsigned *format, ckpt_cursor *content, ckpt_error **error)
{
    *content = ckpt_cursor_open_checked(bytes, size);

    const void *found = ckpt_cursor_bytes(content, LETTERS);
    *format = (unsigned)ckpt_cursor_integer(content, 1);
    if (content->failed || !found || memcmp(found, letters, LETTERS) != 0)
        return ckpt_fail(error, CKPT_DAMAGED,
                         "its bytes are damaged, cut short or of another kind");
    if (*format < FORMAT || *format > newest)
        return ckpt_fail(error, CKPT_UNSUPPORTED, "it has format %u; upgrade ckpt to read it",
                         *format);
    return CKPT_OK;
}

ckpt_status
ckpt_envelope_open(const void *bytes, size_t size, const char *letters, ckpt_cursor *content,
                   ckpt_error **error)
{
    unsigned format;

    return ckpt_envelope_open_format(bytes, size, letters, FORMAT, &format, content, error);
}

ckpt_status
ckpt_envelope_accept(ckpt_store *store, ckpt_op *fetch, const char *letters,
                     const ckpt_deadline *deadline, ckpt_cursor *content, ckpt_error **error)
{
    ckpt_status status = ckpt_error_copy(fetch->error, error);

    for (int reads = 1; status == CKPT_OK; reads++) {
        status = ckpt_envelope_open(fetch->data.data, fetch->data.length, letters, content, error);
        if (status == CKPT_OK)
            return status;
        if (status != CKPT_DAMAGED || reads == MAX_READS)
            return ckpt_error_wrap(error, status, "reading %s", fetch->url);
        status = ckpt_store_run(store, fetch, deadline, error);
    }
    return status;
}
