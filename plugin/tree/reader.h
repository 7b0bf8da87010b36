/* Parses the `_metadata` of a stored tree as it is downloaded, or records that are in memory. */
#ifndef CKPT_TREE_READER_H
#define CKPT_TREE_READER_H

#include "checkpoint/catalog/completed.h"
#include "tree/format.h"

typedef struct {
    ckpt_tree_parser parser;
    const ckpt_deadline *deadline;
    ckpt_error **error;
    ckpt_reader *source; /* If NULL, the bytes are those of `cursor`. */
    ckpt_cursor cursor;
    char *start;
} ckpt_tree_reader;

/* Each reads up to the first entry. `error` also gets later failures. Close it whatever the result.
 */
ckpt_status ckpt_tree_reader_open(const ckpt_completed *completed, const ckpt_deadline *deadline,
                                  ckpt_tree_reader *reader, ckpt_error **error);
ckpt_status ckpt_tree_reader_open_bytes(const ckpt_buffer *bytes, const ckpt_deadline *deadline,
                                        ckpt_tree_reader *reader, ckpt_error **error);

/* Fetches no more than the header takes, so no entry can be read. */
ckpt_status ckpt_tree_reader_open_header(const ckpt_completed *completed,
                                         const ckpt_deadline *deadline, ckpt_tree_reader *reader,
                                         ckpt_error **error);

/* As ckpt_tree_parse_entry(), with the parser's refusal as the error. */
ckpt_status ckpt_tree_reader_next(ckpt_tree_reader *reader, ckpt_tree_entry *entry);

void ckpt_tree_reader_close(ckpt_tree_reader *reader);

/* Whether `status` means that a checkpoint's content cannot be read, rather than that the store
 * failed. */
static inline bool
ckpt_tree_is_unreadable(ckpt_status status)
{
    return status == CKPT_DAMAGED || status == CKPT_UNSUPPORTED || status == CKPT_TOO_LARGE;
}

#endif
