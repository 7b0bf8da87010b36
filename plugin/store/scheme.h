/* Parsing and comparing URLs. Both need the back ends, since one may have several schemes. */
#ifndef CKPT_STORE_SCHEME_H
#define CKPT_STORE_SCHEME_H

#include "store/url.h"

/* Validates a host's URL and normalizes it to the form in url.h. The caller frees *url. */
ckpt_status ckpt_url_parse(const char *text, char **url, ckpt_error **error);

/* In these, s3://, s3a:// and s3p:// count as one scheme. */
bool ckpt_url_same_backend(const char *a, const char *b);
bool ckpt_url_equal(const char *a, const char *b);

/* What follows `folder` and a slash in `url`, or NULL if it is not inside. */
const char *ckpt_url_below(const char *url, const char *folder);

/* The path from `folder` to `url`, with ".." if needed. Copies `url` if it is in another root. */
char *ckpt_url_relative(const char *folder, const char *url);

/* The reverse of ckpt_url_relative(). */
ckpt_status ckpt_url_follow(const char *folder, const char *path, char **url, ckpt_error **error);

#endif
