/*
 * Invariants, checked only in a build with --enable-assertions. A release must never end its host,
 * so there the condition is compiled but not evaluated. A failure traps: the plugin never prints.
 */
#ifndef CKPT_BASE_ASSERT_H
#define CKPT_BASE_ASSERT_H

#ifdef CKPT_ASSERTIONS
#define CKPT_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define CKPT_ASSERT(condition) ((void)sizeof(!(condition)))
#endif

#endif
