/* Look-ups of stored checkpoints and objects that several verbs share. */
#ifndef CLI_BASE_STORED_H
#define CLI_BASE_STORED_H

#include "cli/base/session.h"

/* The plugin's resolve() and latest(), within the session. */
ckpt_status stored_resolve(cli_session *session, const char *pointer, ckpt_completed **completed,
                           cli_failure *failure);
ckpt_status stored_latest(cli_session *session, const char *url, ckpt_completed **completed,
                          cli_failure *failure);

/* The length of the object at `url`. CKPT_NOT_FOUND if there is none. */
ckpt_status stored_size(cli_session *session, const char *url, uint64_t *size,
                        cli_failure *failure);

/* Start to read the checkpoint's `_metadata`. */
ckpt_status stored_open_metadata(cli_session *session, const ckpt_completed *completed,
                                 ckpt_reader **reader, cli_failure *failure);

/* CKPT_NOT_FOUND if the checkpoint was removed or replaced since it was opened. Call this before
 * reporting a missing file as damage. Flink deletes `_metadata` after the state, so for its
 * checkpoints this waits up to two seconds. Once damage has been confirmed, it no longer waits. */
ckpt_status stored_confirm(cli_session *session, const ckpt_completed *completed,
                           cli_failure *failure);

typedef ckpt_status (*stored_fn)(void *context, const ckpt_checkpoint_info *info,
                                 cli_failure *failure);

/* Visit the checkpoints at or under `url`, complete or not, up to the first failure. */
ckpt_status stored_each(cli_session *session, const char *url, stored_fn visit, void *context,
                        cli_failure *failure);

/* It frees `completed`, which is NULL for an incomplete or damaged checkpoint. */
typedef ckpt_status (*stored_opened_fn)(void *context, const ckpt_checkpoint_info *info,
                                        ckpt_completed *completed, cli_failure *failure);

/* stored_each(), with the checkpoints opened and Flink's `_metadata` read, many at a time. */
ckpt_status stored_each_opened(cli_session *session, const char *url, stored_opened_fn visit,
                               void *context, cli_failure *failure);

/* Whether `status`, from opening a checkpoint, means that its content cannot be read, rather than
 * that the store failed. */
bool stored_is_unreadable(ckpt_status status);

#endif
