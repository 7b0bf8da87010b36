/* The XML replies of S3, read into plain fields. Pure: no I/O. */
#ifndef CKPT_STORE_S3_DOCUMENT_H
#define CKPT_STORE_S3_DOCUMENT_H

#include "store/op.h"

/* Starts zeroed. Text is NULL where the reply has none. */
typedef struct {
    char *root; /* The name of the outermost element. */

    /* Of an error reply, or of the first key that a batch delete failed on. */
    char *code;
    char *message;
    char *failed_key;
    char *region;

    char *upload_id;
    char *etag;

    ckpt_listing listing; /* With whole keys, decoded. */
    char *next_cursor;    /* A token; for uploads the upload id, a line break and the key. */
} ckpt_s3_document;

/* CKPT_DAMAGED if the reply is truncated or malformed. Clear `document` even on failure. */
ckpt_status ckpt_s3_document_parse(const char *xml, size_t length, ckpt_s3_document *document,
                                   ckpt_error **error);
void ckpt_s3_document_clear(ckpt_s3_document *document);

/* Whether an object of this storage class must be restored before it can be read. */
bool ckpt_s3_is_archive_class(const char *name);

#endif
