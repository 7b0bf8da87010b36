/*
 * The envelope of small checksummed objects: three letters, a format byte, the content, a CRC32C.
 */
#ifndef CKPT_OBJECTS_ENVELOPE_H
#define CKPT_OBJECTS_ENVELOPE_H

#include "store/store.h"

enum { CKPT_ENVELOPE_HEAD_BYTES = 4, CKPT_ENVELOPE_TAIL_BYTES = 4 };

/* Starts an envelope. Append the content, then end it with ckpt_buffer_add_crc(). */
void ckpt_envelope_begin(ckpt_buffer *bytes, const char *letters);

/* Gives a cursor over the content. CKPT_DAMAGED, or CKPT_UNSUPPORTED for a later format. */
ckpt_status ckpt_envelope_open(const void *bytes, size_t size, const char *letters,
                               ckpt_cursor *content, ckpt_error **error);

/* The same two, for content that has formats from 1 to `newest`. */
void ckpt_envelope_begin_format(ckpt_buffer *bytes, const char *letters, unsigned format);
ckpt_status ckpt_envelope_open_format(const void *bytes, size_t size, const char *letters,
                                      unsigned newest, unsigned *format, ckpt_cursor *content,
                                      ckpt_error **error);

/* Opens the envelope that a finished `fetch` got. If it is damaged, fetches it again, in case that
 * happened in transit. CKPT_NOT_FOUND if there is no such object. */
ckpt_status ckpt_envelope_accept(ckpt_store *store, ckpt_op *fetch, const char *letters,
                                 const ckpt_deadline *deadline, ckpt_cursor *content,
                                 ckpt_error **error);

#endif
