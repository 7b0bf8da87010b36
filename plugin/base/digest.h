/* Hashes and randomness, from OpenSSL. */
#ifndef CKPT_BASE_DIGEST_H
#define CKPT_BASE_DIGEST_H

#include "base/error.h"

enum { CKPT_SHA256_BYTES = 32, CKPT_SHA256_HEX = 65, CKPT_MD5_BYTES = 16, CKPT_SHA1_BYTES = 20 };

/* The room that base64 text of `size` bytes needs, with its NUL. */
#define CKPT_BASE64_SIZE(size) (((size) + 2) / 3 * 4 + 1)

typedef enum { CKPT_SHA256, CKPT_MD5, CKPT_SHA1 } ckpt_digest_kind;

/* A running hash. A failure is kept for ckpt_digest_end() to report. */
typedef struct {
    struct evp_md_ctx_st *context;
} ckpt_digest;

bool ckpt_digest_is_available(ckpt_digest_kind kind); /* OpenSSL's FIPS provider has no MD5. */
void ckpt_digest_begin(ckpt_digest *digest, ckpt_digest_kind kind);
void ckpt_digest_add(ckpt_digest *digest, const void *data, size_t size);

/* Writes the hash to `result`, unless that is NULL, and frees the state. */
ckpt_status ckpt_digest_end(ckpt_digest *digest, uint8_t *result, ckpt_error **error);

ckpt_status ckpt_sha256(const void *data, size_t size, uint8_t hash[CKPT_SHA256_BYTES],
                        ckpt_error **error);
ckpt_status ckpt_sha256_hex(const void *data, size_t size, char hex[CKPT_SHA256_HEX],
                            ckpt_error **error);
ckpt_status ckpt_hmac_sha256(const void *key, size_t key_size, const char *text,
                             uint8_t result[CKPT_SHA256_BYTES], ckpt_error **error);
void ckpt_base64_encode(const void *bytes, size_t size, char *text);

/* Gives the number of bytes, counting those that padding stands for, or 0 if `text` is malformed.
 * `bytes` needs room for three in every four characters. */
size_t ckpt_base64_decode(const char *text, void *bytes);

/* Writes an even number of random `digits`, at most 64, and a NUL. */
ckpt_status ckpt_random_hex(char *hex, size_t digits, ckpt_error **error);

#endif
