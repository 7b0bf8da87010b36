/* Finds out which of many objects exist, and their sizes, in few requests. */
#ifndef CLI_VERIFY_LOOKUP_H
#define CLI_VERIFY_LOOKUP_H

#include "cli/base/session.h"

typedef enum object_presence {
    OBJECT_NOT_SOUGHT,
    OBJECT_FOUND,
    OBJECT_MISSING,
    OBJECT_OUT_OF_REACH /* The plugin does not take its URL, as with hdfs://. */
} object_presence;

typedef struct sought_object {
    const char *url;
    object_presence presence;
    uint64_t size; /* If it is found. */
} sought_object;

/* Reorders `objects`. After a failure, some are still OBJECT_NOT_SOUGHT. */
ckpt_status lookup_objects(cli_session *session, sought_object **objects, size_t count,
                           cli_failure *failure);

#endif
