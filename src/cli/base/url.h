/* Compares URLs as the plugin and Flink spell them: s3a://b/k is s3://b/k, file:/p is file:///p. */
#ifndef CLI_BASE_URL_H
#define CLI_BASE_URL_H

#include <stdbool.h>
#include <stddef.h>

/* What follows the scheme and its slashes: "bucket/key", or a path without its first slash. */
const char *url_path(const char *url);

/* How many bytes of url_path() name the bucket: 0 on disk. An access point's ARN has a slash. */
size_t url_bucket_length(const char *url);

bool url_is_local(const char *url);

/* Whether both are in S3, or both on disk, or both under one other scheme. */
bool url_same_kind(const char *a, const char *b);

/* As strcmp(); 0 for two spellings of one URL. */
int url_compare(const char *a, const char *b);

/* The rest of `url` after `folder` and a slash, or NULL if it is not inside. */
const char *url_below(const char *url, const char *folder);

/* Cut off the last slash and what follows it, or all if there is none. Gives `url`. */
char *url_cut_name(char *url);

#endif
