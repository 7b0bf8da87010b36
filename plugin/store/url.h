/*
 * URLs. Inside the plugin each is "scheme://root/key" with no trailing slash, so a child's URL is
 * "<folder>/<name>". The root is a bucket, a memory store's name, or empty for files.
 */
#ifndef CKPT_STORE_URL_H
#define CKPT_STORE_URL_H

#include "base/error.h"

enum { CKPT_ROOT_SIZE = 256, CKPT_LONGEST_URL = 8192 };

/* All after "scheme://". For a file that is its path. */
const char *ckpt_url_place(const char *url);

/* The length of the root at the start of `place`. An access point's ARN has a slash within it. */
size_t ckpt_root_length(const char *place);
bool ckpt_url_same_root(const char *a, const char *b);
void ckpt_url_root(const char *url, char root[CKPT_ROOT_SIZE]);
const char *ckpt_url_key(const char *url);

/* The last segment of the key, which is empty at the root. */
const char *ckpt_url_name(const char *url);

/* The text after the last slash of `path`, or all of it if it has none. */
const char *ckpt_last_segment(const char *path);

/* These return a new string, or NULL when out of memory. A root is its own parent. */
char *ckpt_url_child(const char *folder, const char *name);
char *ckpt_url_parent(const char *url);

/* Whether a segment of `length` bytes is empty, "." or "..". */
bool ckpt_is_dots(const char *segment, size_t length);

/* Whether `name` is fit to be one segment of a key in every store. */
bool ckpt_is_segment(const char *name);

#endif
