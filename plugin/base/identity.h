/* Names a process, so that another on the same machine can tell that it has ended. */
#ifndef CKPT_BASE_IDENTITY_H
#define CKPT_BASE_IDENTITY_H

#include <stdbool.h>

enum { CKPT_IDENTITY_SIZE = 96 };

/* Gives "<boot id>.<pid namespace>.<pid>.<start time>", or "" where /proc does not tell. */
void ckpt_identity_of_self(char identity[CKPT_IDENTITY_SIZE]);

/* True only if `other` ran on the same boot and in the same namespace as `self`, and is gone. */
bool ckpt_identity_has_ended(const char *other, const char *self);

#endif
