/* Finds out which of many objects exist, and their sizes and times, in few requests. */
#ifndef CLI_VERIFY_LOOKUP_H
#define CLI_VERIFY_LOOKUP_H

#include "cli/base/session.h"
#include "cli/verify/memo.h"

typedef enum lookup_detail {
    LOOKUP_SIZES,
    LOOKUP_TIMES /* Always list, since S3 gives one object's time only in whole seconds. */
} lookup_detail;

/* Asks the store only for what `memo` lacks, and adds all that it learns. Reorders `objects`. After
 * a failure, some are still OBJECT_UNCHECKED. */
ckpt_status lookup_objects(cli_session *session, verify_memo *memo, object_lookup **objects,
                           size_t count, lookup_detail detail, cli_failure *failure);

/* Add all objects under `folder` to `memo`, if the store allows that listing. */
ckpt_status lookup_tree(cli_session *session, verify_memo *memo, const char *folder,
                        cli_failure *failure);

#endif
