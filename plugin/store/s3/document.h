/* The XML replies of S3, read into plain fields. Pure: no I/O. */
#ifndef CKPT_STORE_S3_DOCUMENT_H
#define CKPT_STORE_S3_DOCUMENT_H

#include "aws/credentials.h"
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
    bool has_delete_marker; /* A batch delete has left an old version. */

    ckpt_listing listing; /* With whole keys, decoded. */
    char *next_cursor;    /* A token; for uploads any upload id, a line break and the key. */
} ckpt_s3_document;

/* CKPT_DAMAGED if the reply is truncated or malformed. Clear `document` even on failure. */
ckpt_status ckpt_s3_document_parse(const char *xml, size_t length, ckpt_s3_document *document,
                                   ckpt_error **error);
void ckpt_s3_document_clear(ckpt_s3_document *document);

/* Copies an ETag in its usual form: strong, and with quotes. False if it is missing or unfit. */
bool ckpt_s3_copy_etag(const char *text, char etag[CKPT_ETAG_SIZE]);

/*
 * Updates the ETags of `count` receipts from a page of ListParts, and sets *has_changed if any
 * differs. *next_cursor gets the next page's marker, if there is one. The caller frees it.
 */
ckpt_status ckpt_s3_parts_parse(const ckpt_buffer *xml, ckpt_part_receipt *receipts, size_t count,
                                bool *has_changed, char **next_cursor);

/* Reads the reply to CreateSession. `now_ms` is Unix time on the store's clock. `region` may be
 * NULL. */
ckpt_status ckpt_s3_session_parse(const ckpt_buffer *xml, int64_t now_ms, const char *region,
                                  ckpt_credentials **keys, ckpt_error **error);

/* Whether an object of this storage class must be restored before it can be read. */
bool ckpt_s3_is_archive_class(const char *name);

#endif
