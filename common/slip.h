/* Paths that were surely meant as something else, such as "s3:bucket" or an unexpanded "~/state".
 */
#ifndef CKPT_COMMON_SLIP_H
#define CKPT_COMMON_SLIP_H

#include <stdbool.h>

/* Says what the text is and what to write instead, as in "is an ARN; write s3://bucket/job". It
 * repeats nothing that could be a secret, but may hold any bytes. */
typedef struct {
    char text[1400];
    bool is_url; /* It was meant as one, and not as a local path. */
} ckpt_slip;

/*
 * Whether `path` must not be taken for a local folder. That is never so if it starts with "./" or
 * "../", or if the folder is there already.
 */
bool ckpt_slip_find(const char *path, ckpt_slip *slip);

#endif
