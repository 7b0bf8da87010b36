/* What the fuzz targets share. They do not test running out of memory, and abort if it happens. */
#ifndef TEST_FUZZ_SUPPORT_FUZZ_H
#define TEST_FUZZ_SUPPORT_FUZZ_H

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(property) ((property) ? (void)0 : fuzz_fail(#property, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *property, const char *file, int line);

/*
 * Checks that the status and error are consistent, clears the error, and returns whether it is OK.
 */
bool fuzz_succeeded(ckpt_status status, ckpt_error **error);

/*
 * Both return a NUL-terminated copy. The second appends a valid CRC, which the fuzzer would almost
 * never find by itself.
 */
ckpt_buffer fuzz_copy(const void *data, size_t size);
ckpt_buffer fuzz_add_crc(const void *data, size_t size);

bool fuzz_same_bytes(const void *a, size_t a_size, const void *b, size_t b_size);

/* Whether no segment of `path` is empty, "." or "..", so that it cannot escape its folder. */
bool fuzz_is_plain_path(const char *path);

const ckpt_plugin *ckpt_plugin_v1(void);
#define ckpt ckpt_plugin_v1()

/* One storage for the process, for the job at FUZZ_JOB in the memory store. */
#define FUZZ_ROOT "mem://fuzz"
#define FUZZ_JOB FUZZ_ROOT "/job"
ckpt_storage *fuzz_storage(void);

/* Writes an object directly, bypassing the checks on a host's writes. */
void fuzz_put(const char *url, const ckpt_buffer *bytes);

#endif
