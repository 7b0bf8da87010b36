/* The memory back end. Its stores are shared by the whole process and last until it exits. */
#ifndef CKPT_STORE_MEMORY_MEMORY_H
#define CKPT_STORE_MEMORY_MEMORY_H

#include "store/backend.h"

extern const ckpt_backend ckpt_memory_backend;

/* Carries out the operation on the calling thread, and leaves completing it to the caller. */
void ckpt_memory_apply(ckpt_observer *observer, ckpt_op *op);

#endif
