/* Many small allocations that are freed together. They may hold secrets, so they are wiped too. */
#ifndef CKPT_BASE_ARENA_H
#define CKPT_BASE_ARENA_H

#include "base/error.h"

#include <stdbool.h>

/* Starts zeroed. As with a buffer, running out of memory sets `failed`. */
typedef struct {
    struct ckpt_arena_block *blocks;
    bool failed;
} ckpt_arena;

/* Zeroed, or NULL. */
void *ckpt_arena_allocate(ckpt_arena *arena, size_t size);

/* These give "" when out of memory. A copy of NULL is NULL. */
const char *ckpt_arena_format(ckpt_arena *arena, const char *format, ...) CKPT_PRINTF(2);
const char *ckpt_arena_copy(ckpt_arena *arena, const char *text);

void ckpt_arena_clear(ckpt_arena *arena);

#endif
