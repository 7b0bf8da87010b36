/* Small objects that carry their own checksum: three letters, a format, the content, a CRC32C. */
#ifndef CKPT_OBJECTS_ENVELOPE_H
#define CKPT_OBJECTS_ENVELOPE_H

#include "store/store.h"

enum { CKPT_ENVELOPE_HEAD_BYTES = 4, CKPT_ENVELOPE_TAIL_BYTES = 4 };

/* Starts one. ckpt_buffer_add_crc() ends it. */
void ckpt_envelope_begin(ckpt_buffer *bytes, const char *letters);

/* Gives a cursor over the content. CKPT_DAMAGED, or CKPT_UNSUPPORTED for a later format. */
ckpt_status ckpt_envelope_open(const void *bytes, size_t size, const char *letters,
                               ckpt_cursor *content, ckpt_error **error);

/* For a fetch that has ended: opens what it got, and fetches again if that may have been damaged
 * on the way. CKPT_NOT_FOUND if there is no such object. */
ckpt_status ckpt_envelope_accept(ckpt_store *store, ckpt_op *fetch, const char *letters,
                                 const ckpt_deadline *deadline, ckpt_cursor *content,
                                 ckpt_error **error);

#endif
