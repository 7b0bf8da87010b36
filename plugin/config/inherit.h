/* Which of a copy's source's options its target gets. docs/options.md has the same table. */
#ifndef CKPT_CONFIG_INHERIT_H
#define CKPT_CONFIG_INHERIT_H

#include "config/options.h"

/* Fills in options that `target` was not given. A source that is not remote needs no server or
 * account, so those that it was given are meant for the target. */
ckpt_status ckpt_options_inherit(const ckpt_options *source, bool is_source_remote,
                                 ckpt_options *target, ckpt_error **error);

#endif
