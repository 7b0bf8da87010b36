/* Removes what comes along when a value is pasted, echoed into a file or quoted once too often. */
#ifndef CKPT_CONFIG_PADDING_H
#define CKPT_CONFIG_PADDING_H

/* Both work in place, and return where the value now starts. */

/* Removes blanks, line breaks and invisible characters from both ends. */
char *ckpt_trim(char *text);

/* Trims, then removes one pair of quotes. What they enclose is kept as it is. */
char *ckpt_unpad(char *text);

#endif
