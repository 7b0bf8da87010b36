/* A nameless temporary file that is written once, and then read from the start. It does not use
 * stdio, whose buffers a forked child of the host would flush into the same file. */
#ifndef CKPT_TREE_TEMPFILE_H
#define CKPT_TREE_TEMPFILE_H

#include "base/error.h"

typedef struct ckpt_tempfile ckpt_tempfile;

ckpt_status ckpt_tempfile_open(ckpt_tempfile **file, ckpt_error **error);

ckpt_status ckpt_tempfile_write(ckpt_tempfile *file, const void *data, size_t size,
                                ckpt_error **error);

/* Ends the writing, and goes to the start. It can be repeated. */
ckpt_status ckpt_tempfile_rewind(ckpt_tempfile *file, ckpt_error **error);

/* A file that ends early is CKPT_IO. */
ckpt_status ckpt_tempfile_read(ckpt_tempfile *file, void *data, size_t size, ckpt_error **error);

/* Accepts NULL. */
void ckpt_tempfile_close(ckpt_tempfile *file);

#endif
