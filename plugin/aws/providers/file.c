/* Keys from a file, as it is now. */
#include "aws/providers/source.h"

#include "base/wait.h"

#include <string.h>

/* A program that rewrites the file in place leaves it empty or cut short for a moment. */
enum { MAX_READS = 10, PAUSE_MS = 100 };

static ckpt_status
read_once(ckpt_provider *provider, const ckpt_key_file *file, ckpt_credentials **credentials,
          ckpt_error **error)
{
    ckpt_arena arena = {0};
    ckpt_keys keys;

    /* Note the version first, so that a change during the read is noticed later. */
    provider->key_file_version = ckpt_key_file_version(file);

    ckpt_status status = ckpt_key_file_read(file, &arena, &keys, error);
    if (status == CKPT_OK)
        status = ckpt_credentials_new(&keys, 0, NULL, credentials, error);
    ckpt_arena_clear(&arena);
    return status;
}

static bool
are_same(const ckpt_credentials *a, const ckpt_credentials *b)
{
    return strcmp(a->access_key_id, b->access_key_id) == 0 &&
           strcmp(a->secret_access_key, b->secret_access_key) == 0 &&
           strcmp(a->session_token ? a->session_token : "",
                  b->session_token ? b->session_token : "") == 0;
}

static ckpt_status
read_again(ckpt_provider *provider, const ckpt_key_file *file, ckpt_error **error)
{
    ckpt_credentials *fresh = NULL;
    ckpt_error *failure = NULL;
    ckpt_status status = read_once(provider, file, &fresh, &failure);

    for (int reads = 1;
         !fresh && status != CKPT_NO_MEMORY && !provider->cancelled && reads < MAX_READS; reads++) {
        ckpt_sleep(PAUSE_MS, &(ckpt_deadline){0}, NULL);
        status = read_once(provider, file, &fresh, &failure);
    }

    /* A host may delete the file once it has been read, so go on with the last keys. */
    if (!fresh && status != CKPT_NO_MEMORY)
        ckpt_log(provider->observer, CKPT_LOG_WARNING, "keeping the keys last read from %s: %s",
                 file->path, failure->message);
    if (fresh && !are_same(fresh, provider->file_keys)) {
        ckpt_credentials_release(provider->file_keys);
        provider->file_keys = ckpt_credentials_retain(fresh);
    }
    ckpt_credentials_release(fresh);
    ckpt_error_free(failure);
    return status == CKPT_NO_MEMORY ? ckpt_no_memory(error) : CKPT_OK;
}

ckpt_status
ckpt_provider_from_file(ckpt_provider *provider, const ckpt_key_source *source,
                        ckpt_credentials **credentials, ckpt_error **error)
{
    ckpt_status status = provider->file_keys ? CKPT_OK
                                             : ckpt_credentials_new(&source->keys, 0, NULL,
                                                                    &provider->file_keys, error);

    if (status == CKPT_OK)
        status = read_again(provider, &source->key_file, error);
    if (status == CKPT_OK)
        *credentials = ckpt_credentials_retain(provider->file_keys);
    return status;
}
