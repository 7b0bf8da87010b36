/* The plugin under test, and assertions about its calls. Assert on the main thread only. */
#ifndef TEST_SUPPORT_ABI_H
#define TEST_SUPPORT_ABI_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ckpt/plugin.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The initial value of an output pointer that the call must set to NULL. */
#define UNSET ((void *)&ckpt)

extern const ckpt_plugin *ckpt;

/* Load $CKPT_PLUGIN into `ckpt`, or say why not. */
bool load_plugin(void);

/* Call `function` with the arguments and an error pointer, and assert its status. FAILS also checks
 * the error against plugin.h's rules, and gives its message, which is valid until the next call. */
#define SUCCEEDS(function, ...) FAILS(CKPT_OK, function, __VA_ARGS__)
#define FAILS(status, function, ...)                                                               \
    check_call(status, (function)(__VA_ARGS__, &call_error), #function, __FILE__, __LINE__)

extern ckpt_error *call_error;
const char *check_call(ckpt_status expected, ckpt_status status, const char *function,
                       const char *file, int line);

#define assert_contains(text, part) check_mention(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_mention(text, part, false, __FILE__, __LINE__)
void check_mention(const char *text, const char *part, bool wanted, const char *file, int line);

#endif
