/* Tells whether the job's latest checkpoint holds anything. */
#include "cli/tree/emptiness.h"

#include "cli/base/stored.h"
#include "cli/tree/reader.h"
#include "common/volume.h"

#include <string.h>

bool
emptiness_is_content(const tree_entry *entry)
{
    size_t top = strcspn(entry->path, "/");

    return entry->kind != TREE_FOLDER && entry->kind != TREE_FOLDER_END &&
           (entry->path[top] == '\0' ||
            ckpt_volume_folder_named(entry->path, top) != CKPT_VOLUME_HOUSEKEEPING);
}

static ckpt_status
refuse_content(cli_session *session, const ckpt_completed *latest, cli_failure *failure)
{
    tree_reader reader;
    ckpt_status status = tree_reader_open(session, latest, &reader, failure);

    while (status == CKPT_OK && !reader.parser.is_finished) {
        tree_entry entry;

        status = tree_parse_entry(&reader.parser, &entry);
        if (status == CKPT_OK && emptiness_is_content(&entry))
            status = fail(failure, CKPT_INVALID, "it holds no files, but '%s' does",
                          ckpt->completed->info(latest)->pointer);
    }
    tree_reader_close(&reader);
    return status;
}

ckpt_status
emptiness_check_latest(cli_session *session, cli_failure *failure)
{
    ckpt_completed *latest = NULL;
    ckpt_status status = stored_latest(session, NULL, &latest, failure);

    if (status == CKPT_NOT_FOUND)
        return failure_dismiss(failure);
    if (status != CKPT_OK && !stored_is_unreadable(status))
        return status;
    if (status == CKPT_OK)
        status = refuse_content(session, latest, failure);
    ckpt->completed->free(latest);

    if (stored_is_unreadable(status) || status == CKPT_NOT_FOUND)
        status = fail(failure, CKPT_INVALID,
                      "it holds no files, and the latest checkpoint, which may, cannot be read");
    if (status == CKPT_INVALID)
        failure_advise(failure, "check that its volume is mounted, or give --allow-empty");
    return status;
}
