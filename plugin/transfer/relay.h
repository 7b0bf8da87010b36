/* Passes one object from a store's reader to another store's writer, and checks it on the way. */
#ifndef CKPT_TRANSFER_RELAY_H
#define CKPT_TRANSFER_RELAY_H

#include "transfer/writer.h"

/* Makes the source all of an unused writer's stream, and ends that. `ranges` are the runs of it
 * that have CRCs. With none it is a plain object, and the copy gets checksums of its own. */
ckpt_status ckpt_relay(ckpt_writer *writer, ckpt_prefetcher *source, const ckpt_source *ranges,
                       size_t range_count, const ckpt_deadline *deadline, ckpt_error **error);

#endif
