/* Makes a name safe to show, and still recognizable. */
#ifndef CKPT_COMMON_ESCAPE_H
#define CKPT_COMMON_ESCAPE_H

#include <stdbool.h>

/* Four bytes as \xNN, and a NUL. */
enum { CKPT_ESCAPED_SIZE = 17 };

/* Puts the first character of `text`, which is not empty, in `escaped`, and gives the rest. Each
 * byte of a control code, or of anything that is not UTF-8, becomes \xNN. With `json`, those are
 * \uNNNN and U+FFFD instead. */
const char *ckpt_escape_first(const char *text, bool json, char escaped[CKPT_ESCAPED_SIZE]);

#endif
