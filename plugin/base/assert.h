/*
 * Assertions, checked only with --enable-assertions. A release build must never kill its host, so
 * it compiles the condition but does not evaluate it. A failure traps, as the plugin never prints.
 */
#ifndef CKPT_BASE_ASSERT_H
#define CKPT_BASE_ASSERT_H

#ifdef CKPT_ASSERTIONS
#define CKPT_ASSERT(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define CKPT_ASSERT(condition) ((void)(0 && (condition)))
#endif

#endif
