/* Injects allocation failures, and tracks which blocks allocated during a trial are still live. */
#include "injector.h"

#include <cJSON.h>
#include <curl/curl.h>
#include <expat.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LIVE_BLOCKS = 1 << 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *live[MAX_LIVE_BLOCKS];
static size_t live_count;

static void *
track(void *block)
{
    if (block == NULL || !injector_is_watching())
        return block;
    pthread_mutex_lock(&mutex);
    if (live_count == MAX_LIVE_BLOCKS)
        abort();
    live[live_count++] = block;
    pthread_mutex_unlock(&mutex);
    return block;
}

static void
untrack(const void *block)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = live_count; i-- > 0;) {
        if (live[i] == block) {
            live[i] = live[--live_count];
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
}

size_t
heap_live_blocks(void)
{
    return live_count;
}

void
heap_forget(void)
{
    live_count = 0;
}

#define ALLOCATE(call) (call_may_proceed(CALL_ALLOCATE) ? track(call) : NULL)

WRAP(void *, malloc, size_t size)
{
    return ALLOCATE(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return ALLOCATE(real_calloc(count, size));
}

WRAP(char *, strdup, const char *text)
{
    return ALLOCATE(real_strdup(text));
}

WRAP(char *, strndup, const char *text, size_t length)
{
    return ALLOCATE(real_strndup(text, length));
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments)
{
    int length = call_may_proceed(CALL_ALLOCATE) ? real_vasprintf(text, format, arguments) : -1;

    track(length < 0 ? NULL : *text);
    return length;
}

/* What vasprintf() becomes under _FORTIFY_SOURCE. */
WRAP(int, __vasprintf_chk, char **text, int flag, const char *format, va_list arguments)
{
    (void)flag;
    return wrap_vasprintf(text, format, arguments);
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (!call_may_proceed(CALL_ALLOCATE))
        return NULL;
    untrack(block);
    return track(real_realloc(block, size));
}

WRAP(void, free, void *block)
{
    untrack(block);
    real_free(block);
}

WRAP(XML_Parser, XML_ParserCreate, const XML_Char *encoding)
{
    static const XML_Memory_Handling_Suite hooks = {wrap_malloc, wrap_realloc, wrap_free};

    return XML_ParserCreate_MM(encoding, &hooks, NULL);
}

bool
heap_install_hooks(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){wrap_malloc, wrap_free});
    return curl_global_init_mem(CURL_GLOBAL_DEFAULT, wrap_malloc, wrap_free, wrap_realloc,
                                wrap_strdup, wrap_calloc) == CURLE_OK;
}
