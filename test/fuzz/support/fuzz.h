/* What the fuzz targets share. Running out of memory is not their subject, and ends them. */
#ifndef TEST_FUZZ_SUPPORT_FUZZ_H
#define TEST_FUZZ_SUPPORT_FUZZ_H

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(#property, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *property, const char *file, int line);

/* Holds a result to the rules for all errors, clears the error, and says whether it is a success.
 */
bool fuzz_succeeded(ckpt_status status, ckpt_error **error);

/* Copies with a NUL after them. The second has the CRC that a mutation would almost never hit. */
ckpt_buffer fuzz_copy(const void *data, size_t size);
ckpt_buffer fuzz_add_crc(const void *data, size_t size);

bool fuzz_same_bytes(const void *a, size_t a_size, const void *b, size_t b_size);

/* Whether it is a path that cannot climb: none of its segments is empty, "." or "..". */
bool fuzz_is_plain_path(const char *path);

const ckpt_plugin *ckpt_plugin_v1(void);
#define ckpt ckpt_plugin_v1()

/* One storage for the process, for the job at FUZZ_JOB in the memory store. */
#define FUZZ_ROOT "mem://fuzz"
#define FUZZ_JOB FUZZ_ROOT "/job"
ckpt_storage *fuzz_storage(void);

/* Replaces an object there, with none of the checks that a host's write would meet. */
void fuzz_put(const char *url, const ckpt_buffer *bytes);

#endif
