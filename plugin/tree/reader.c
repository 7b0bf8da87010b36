#include "tree/reader.h"

#include "checkpoint/restore/reader.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = TREE_MAX_META + 32 };

static ckpt_status
read_bytes(void *context, void *buffer, size_t size, size_t *count)
{
    ckpt_tree_reader *reader = context;

    if (reader->source)
        return ckpt_reader_read(reader->source, buffer, size, reader->deadline, count,
                                reader->error);
    *count = ckpt_min(size, reader->cursor.left);
    if (*count > 0)
        memcpy(buffer, ckpt_cursor_bytes(&reader->cursor, *count), *count);
    return ckpt_deadline_check(reader->deadline, reader->error);
}

static ckpt_status
explain(const ckpt_tree_reader *reader, ckpt_status status)
{
    if (status != CKPT_OK && reader->parser.fault)
        ckpt_error_set(reader->error, status, "its _metadata %s", reader->parser.fault);
    return status;
}

static void
begin(ckpt_tree_reader *reader, const ckpt_deadline *deadline, ckpt_error **error)
{
    *reader = (ckpt_tree_reader){{.read = read_bytes, .context = reader}, deadline, .error = error};
}

static ckpt_status
open_metadata(const ckpt_completed *completed, const ckpt_deadline *deadline, ckpt_reader **source,
              ckpt_error **error)
{
    ckpt_handle *handle = NULL;
    ckpt_status status = ckpt_completed_metadata(completed, &handle, error);

    if (status == CKPT_OK)
        status = ckpt_reader_open(&completed->resolver, handle, deadline, source, error);
    ckpt_handle_release(handle);
    return status;
}

ckpt_status
ckpt_tree_reader_open(const ckpt_completed *completed, const ckpt_deadline *deadline,
                      ckpt_tree_reader *reader, ckpt_error **error)
{
    begin(reader, deadline, error);

    ckpt_status status = open_metadata(completed, deadline, &reader->source, error);
    return status == CKPT_OK ? explain(reader, ckpt_tree_parse_header(&reader->parser)) : status;
}

ckpt_status
ckpt_tree_reader_open_bytes(const ckpt_buffer *bytes, const ckpt_deadline *deadline,
                            ckpt_tree_reader *reader, ckpt_error **error)
{
    begin(reader, deadline, error);
    reader->cursor = (ckpt_cursor){(const uint8_t *)bytes->data, bytes->length, false};
    return explain(reader, ckpt_tree_parse_header(&reader->parser));
}

ckpt_status
ckpt_tree_reader_open_header(const ckpt_completed *completed, const ckpt_deadline *deadline,
                             ckpt_tree_reader *reader, ckpt_error **error)
{
    ckpt_reader *source = NULL;

    begin(reader, deadline, error);
    if (!(reader->start = malloc(LONGEST_HEADER)))
        return ckpt_no_memory(error);
    reader->cursor.at = (const uint8_t *)reader->start;

    ckpt_status status = open_metadata(completed, deadline, &source, error);
    if (status != CKPT_OK)
        return status;
    status = ckpt_reader_read_at(source, 0, reader->start, LONGEST_HEADER, deadline,
                                 &reader->cursor.left, error);
    ckpt_reader_close(source);
    return status == CKPT_OK ? explain(reader, ckpt_tree_parse_header(&reader->parser)) : status;
}

ckpt_status
ckpt_tree_reader_next(ckpt_tree_reader *reader, ckpt_tree_entry *entry)
{
    return explain(reader, ckpt_tree_parse_entry(&reader->parser, entry));
}

void
ckpt_tree_reader_close(ckpt_tree_reader *reader)
{
    ckpt_tree_parser_free(&reader->parser);
    free(reader->start);
    if (reader->source)
        ckpt_reader_close(reader->source);
}
