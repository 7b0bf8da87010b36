/* Connects the tree parser to a ckpt_reader. */
#include "cli/tree/reader.h"

#include "cli/base/stored.h"

static ckpt_status
read_metadata(void *context, void *buffer, size_t size, size_t *count)
{
    tree_reader *reader = context;

    return ckpt->reader->read(reader->source, buffer, size, reader->call, count,
                              &reader->failure->cause);
}

ckpt_status
tree_reader_open(cli_session *session, const ckpt_completed *completed, tree_reader *reader,
                 cli_failure *failure)
{
    *reader = (tree_reader){.parser = {.read = read_metadata, .context = reader},
                            .call = &session->call,
                            .failure = failure};

    ckpt_status status = stored_open_metadata(session, completed, &reader->source, failure);
    return status == CKPT_OK ? tree_parse_header(&reader->parser) : status;
}

void
tree_reader_close(tree_reader *reader)
{
    if (reader->parser.fault != NULL)
        fail(reader->failure, CKPT_DAMAGED, "its _metadata %s", reader->parser.fault);
    tree_parser_free(&reader->parser);
    ckpt->reader->close(reader->source);
}
