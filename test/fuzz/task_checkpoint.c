/*
 * The input is the object of version 1 of the task "task", without its CRC. The host must get
 * exactly the data that follows the task's name, or an error. Only a placeholder, which ends after
 * its token, is "no checkpoint".
 */
#include "support/fuzz.h"

#include "base/digest.h"

#define TASK "task"

/* The version and the name, which follow the magic, the format, the token and the time. */
static const char IDENTITY[] = "\0\0\0\0\0\0\0\1\0\0\0\4" TASK;
enum { PLACEHOLDER_BYTES = 36, IDENTITY_AT = 44, DATA_AT = IDENTITY_AT + sizeof IDENTITY - 1 };

static void
keep_data(void *found, size_t index, const ckpt_task_checkpoint *checkpoint)
{
    REQUIRE(index == 0);
    if (checkpoint)
        *(ckpt_buffer *)found = fuzz_copy(checkpoint->data, checkpoint->length);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ckpt_tasks *tasks;
    static char *url;
    ckpt_buffer stored = fuzz_add_crc(data, size);
    ckpt_buffer found = {0};
    ckpt_error *error = NULL;

    if (!tasks) {
        char hash[CKPT_SHA256_HEX];

        REQUIRE(ckpt->tasks->open(fuzz_storage(), &tasks, NULL) == CKPT_OK);
        REQUIRE(ckpt->tasks->register_task(tasks, TASK, NULL) == CKPT_OK);
        REQUIRE(ckpt->tasks->start(tasks, NULL) == CKPT_OK);
        REQUIRE(ckpt_sha256_hex(TASK, strlen(TASK), hash, NULL) == CKPT_OK);
        url = ckpt_format(FUZZ_JOB "/_tasks/%s.1", hash);
    }
    fuzz_put(url, &stored);

    bool is_placeholder = size == PLACEHOLDER_BYTES && memcmp(data, "CKT\1", 4) == 0;
    bool sound = size >= DATA_AT && memcmp(data, "CKT\1", 4) == 0 &&
                 memcmp(data + IDENTITY_AT, IDENTITY, DATA_AT - IDENTITY_AT) == 0;
    ckpt_status status = ckpt->tasks->read_last(tasks, (const char *const[]){TASK}, 1, 1, keep_data,
                                                &found, NULL, &error);
    REQUIRE(fuzz_succeeded(status, &error) == (sound || is_placeholder));
    REQUIRE((found.data != NULL) == sound);
    REQUIRE(!sound || fuzz_same_bytes(found.data, found.length, data + DATA_AT, size - DATA_AT));
    ckpt_buffer_free(&found);
    ckpt_buffer_free(&stored);
    return 0;
}
