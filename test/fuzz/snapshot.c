/*
 * The input is a snapshot's object, tried both with a CRC added and as it is. The host must get
 * exactly its content, or an error, and must never be asked to take a replacement snapshot.
 */
#include "support/fuzz.h"

static int
keep_data(void *found, const void *data, size_t length)
{
    *(ckpt_buffer *)found = fuzz_copy(data, length);
    return 0;
}

static int
take(void *context, const void **data, size_t *length)
{
    (void)context, (void)data, (void)length;
    fuzz_fail("a stored snapshot is not replaced", __FILE__, __LINE__);
}

/* Takes ownership of `stored`. */
static void
restore(ckpt_buffer stored)
{
    ckpt_buffer found = {0};
    const ckpt_snapshot_plan plan = {sizeof plan, 0, NULL, "cluster", &found, keep_data, take};
    ckpt_snapshot *snapshot = NULL;
    ckpt_error *error = NULL;
    bool sound = stored.length >= 8 && memcmp(stored.data, "CKS\1", 4) == 0 &&
                 !ckpt_cursor_open_checked(stored.data, stored.length).failed;

    fuzz_put(FUZZ_ROOT "/_snapshots/cluster", &stored);
    ckpt_status status =
        ckpt->snapshot->restore_or_take(fuzz_storage(), &plan, NULL, &snapshot, &error);
    REQUIRE(fuzz_succeeded(status, &error) == sound && (found.data != NULL) == sound);
    REQUIRE(!sound ||
            fuzz_same_bytes(found.data, found.length, stored.data + 4, stored.length - 8));
    ckpt->snapshot->free(snapshot);
    ckpt_buffer_free(&found);
    ckpt_buffer_free(&stored);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    restore(fuzz_add_crc(data, size));
    restore(fuzz_copy(data, size));
    return 0;
}
