/*
 * The input is a location's reference. If it opens, that location's own reference must lead another
 * worker to the same folder.
 */
#include "support/fuzz.h"

static ckpt_location *
open_location(const void *reference, size_t size)
{
    ckpt_location *location = NULL;
    ckpt_error *error = NULL;
    ckpt_status status = ckpt->storage->location_from_reference(fuzz_storage(), 1, reference, size,
                                                                &location, &error);

    REQUIRE(fuzz_succeeded(status, &error) == (location != NULL));
    return location;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_location *first = open_location(data, size);

    if (first) {
        const void *reference = ckpt->location->reference(first, &size);
        ckpt_location *second = open_location(reference, size);

        REQUIRE(second);
        REQUIRE(strcmp(ckpt->location->pointer(first), ckpt->location->pointer(second)) == 0);
        ckpt->location->free(second);
    }
    ckpt->location->free(first);
    return 0;
}
