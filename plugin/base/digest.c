#include "base/digest.h"

#include "base/process.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <string.h>

/*
 * Evaluates an OpenSSL call, unless the process is exiting. Restores the thread's OpenSSL error
 * queue afterwards, since the host may be using it.
 */
#define GUARDED(call) (enter() && leave(call))

static bool
enter(void)
{
    if (!ckpt_process_enter())
        return false;
    ERR_set_mark();
    return true;
}

static bool
leave(bool succeeded)
{
    ERR_pop_to_mark();
    ckpt_process_leave();
    return succeeded;
}

static ckpt_status
outcome(bool succeeded, ckpt_error **error)
{
    if (succeeded)
        return CKPT_OK;
    if (ckpt_process_exiting())
        return ckpt_fail(error, CKPT_CANCELLED, "the process is exiting");
    return ckpt_fail(error, CKPT_NO_MEMORY,
                     "OpenSSL is out of memory, or its configuration forbids a hash that S3 uses");
}

static void
discard(ckpt_digest *digest)
{
    if (digest->context && enter()) {
        EVP_MD_CTX_free(digest->context);
        leave(true);
    }
    digest->context = NULL;
}

void
ckpt_digest_begin(ckpt_digest *digest, ckpt_digest_kind kind)
{
    static const EVP_MD *(*const algorithms[])(void) = {
        [CKPT_SHA256] = EVP_sha256, [CKPT_MD5] = EVP_md5, [CKPT_SHA1] = EVP_sha1};

    digest->context = NULL;
    if (!GUARDED((digest->context = EVP_MD_CTX_new()) &&
                 EVP_DigestInit_ex(digest->context, algorithms[kind](), NULL)))
        discard(digest);
}

bool
ckpt_digest_is_available(ckpt_digest_kind kind)
{
    uint8_t result[CKPT_SHA256_BYTES];
    ckpt_digest digest;

    ckpt_digest_begin(&digest, kind);
    return ckpt_digest_end(&digest, result, NULL) == CKPT_OK;
}

void
ckpt_digest_add(ckpt_digest *digest, const void *data, size_t size)
{
    if (digest->context && !GUARDED(EVP_DigestUpdate(digest->context, data, size)))
        discard(digest);
}

ckpt_status
ckpt_digest_end(ckpt_digest *digest, uint8_t *result, ckpt_error **error)
{
    bool succeeded =
        !result || (digest->context && GUARDED(EVP_DigestFinal_ex(digest->context, result, NULL)));

    discard(digest);
    return outcome(succeeded, error);
}

ckpt_status
ckpt_sha256(const void *data, size_t size, uint8_t hash[CKPT_SHA256_BYTES], ckpt_error **error)
{
    return outcome(GUARDED(EVP_Digest(data, size, hash, NULL, EVP_sha256(), NULL)), error);
}

ckpt_status
ckpt_sha256_hex(const void *data, size_t size, char hex[CKPT_SHA256_HEX], ckpt_error **error)
{
    uint8_t hash[CKPT_SHA256_BYTES] = {0};
    ckpt_status status = ckpt_sha256(data, size, hash, error);

    ckpt_hex_encode(hash, sizeof hash, hex);
    return status;
}

ckpt_status
ckpt_hmac_sha256(const void *key, size_t key_size, const char *text,
                 uint8_t result[CKPT_SHA256_BYTES], ckpt_error **error)
{
    return outcome(GUARDED(HMAC(EVP_sha256(), key, (int)key_size, (const uint8_t *)text,
                                strlen(text), result, NULL) != NULL),
                   error);
}

void
ckpt_base64_encode(const void *bytes, size_t size, char *text)
{
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)size);
}

size_t
ckpt_base64_decode(const char *text, void *bytes)
{
    int count = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)strlen(text));

    return count > 0 ? (size_t)count : 0;
}

ckpt_status
ckpt_random_hex(char *hex, size_t digits, ckpt_error **error)
{
    uint8_t bytes[32] = {0};
    bool succeeded = GUARDED(RAND_bytes(bytes, (int)(digits / 2)) == 1);

    ckpt_hex_encode(bytes, digits / 2, hex);
    return outcome(succeeded, error);
}
