/* Numbers, sizes and durations as people type them: "8MiB", "8 mb", "1.5G", "1h30m", "2 weeks". */
#ifndef CKPT_COMMON_QUANTITY_H
#define CKPT_COMMON_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

#define CKPT_KIB ((uint64_t)1 << 10)
#define CKPT_MIB ((uint64_t)1 << 20)
#define CKPT_GIB ((uint64_t)1 << 30)

/* Reads decimal digits. Returns the text after them, or NULL if there are none or on overflow. */
const char *ckpt_scan_u64(const char *text, uint64_t *value);

/* As ckpt_scan_u64(), for text that holds nothing else. `text` may be NULL. */
bool ckpt_parse_u64(const char *text, uint64_t *value);

/* Every unit is a power of 1024, as in Flink and the AWS CLI. A bare number is bytes. */
bool ckpt_parse_size(const char *text, uint64_t *bytes);

/* A bare number other than 0 is refused: some tools read it as seconds, others as milliseconds. */
bool ckpt_parse_duration_ms(const char *text, uint64_t *duration_ms);

/* The same, but refuses "1M": an age may well be meant in months, and a minute would delete state.
 */
bool ckpt_parse_age_ms(const char *text, uint64_t *age_ms);

#endif
