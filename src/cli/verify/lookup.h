/* Finds out which of many objects exist, and their sizes, in few requests. */
#ifndef CLI_VERIFY_LOOKUP_H
#define CLI_VERIFY_LOOKUP_H

#include "cli/base/session.h"

typedef enum object_presence {
    OBJECT_UNCHECKED,
    OBJECT_FOUND,
    OBJECT_MISSING,
    OBJECT_UNSUPPORTED /* The plugin cannot open its URL, as with hdfs://. */
} object_presence;

typedef struct object_lookup {
    const char *url;
    object_presence presence;
    uint64_t size; /* If it is found. */
} object_lookup;

/* Reorders `objects`. After a failure, some are still OBJECT_UNCHECKED. */
ckpt_status lookup_objects(cli_session *session, object_lookup **objects, size_t count,
                           cli_failure *failure);

#endif
