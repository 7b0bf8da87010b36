/* Tells the plugin's collector what a checkpoint of Flink's references. */
#ifndef CLI_GC_REFERENCES_H
#define CLI_GC_REFERENCES_H

#include "cli/base/session.h"

/* Answers ckpt_collection's `references`. CKPT_UNSUPPORTED if Flink did not write the
 * checkpoint. */
ckpt_status gc_give_references(cli_session *session, ckpt_inquiry *inquiry);

#endif
