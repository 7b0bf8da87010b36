#include "fuzz.h"

#include "storage/storage.h"
#include "store/batch.h"

void
fuzz_fail(const char *property, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
    abort();
}

bool
fuzz_succeeded(ckpt_status status, ckpt_error **error)
{
    REQUIRE(status == (*error ? (*error)->status : CKPT_OK) && status != CKPT_NO_MEMORY);
    REQUIRE(!*error || (*(*error)->message && ckpt_text_is_printable((*error)->message)));
    ckpt_error_clear(error);
    return status == CKPT_OK;
}

ckpt_buffer
fuzz_copy(const void *data, size_t size)
{
    /* Allocate the exact size, so that the sanitizer catches a read past the end. */
    ckpt_buffer copy = {calloc(size + 1, 1), size, size + 1, false};

    REQUIRE(copy.data);
    if (size > 0)
        memcpy(copy.data, data, size);
    return copy;
}

ckpt_buffer
fuzz_add_crc(const void *data, size_t size)
{
    ckpt_buffer roomy = fuzz_copy(data, size);

    ckpt_buffer_add_crc(&roomy);
    ckpt_buffer with_crc = fuzz_copy(roomy.data, roomy.length);
    ckpt_buffer_free(&roomy);
    return with_crc;
}

bool
fuzz_same_bytes(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return a_size == b_size && (a_size == 0 || memcmp(a, b, a_size) == 0);
}

bool
fuzz_is_plain_path(const char *path)
{
    char *framed = ckpt_format("/%s/", path);
    bool plain = !strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../");

    free(framed);
    return plain;
}

ckpt_storage *
fuzz_storage(void)
{
    static ckpt_storage *storage;
    const ckpt_config config = {sizeof config, FUZZ_ROOT, .job_id = "job"};

    REQUIRE(storage || ckpt->storage->open(&config, &storage, NULL) == CKPT_OK);
    return storage;
}

void
fuzz_put(const char *url, const ckpt_buffer *bytes)
{
    ckpt_body body = ckpt_body_of(bytes->data, bytes->length);
    ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body};

    REQUIRE(ckpt_store_run(fuzz_storage()->store, &op, &(ckpt_deadline){0}, NULL) == CKPT_OK);
    ckpt_op_clear(&op);
}
