/* Session keys: getting them from STS, and keeping them where the plugin's threads can ask. */
#include "binding.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The plugin is told of this life, not the real one, so that it soon takes up a replacement. */
enum { LEASE_S = 10 };

/* Never freed: several storages may be reading the strings, and new ones come hours apart. */
typedef struct held_keys {
    char **texts; /* The id, the secret and the token. */
    struct held_keys *replaced;
} held_keys;

typedef _Atomic(held_keys *) key_box;

int
binding_give_keys(void *box, ckpt_keys *keys)
{
    const held_keys *held = atomic_load((key_box *)box);

    keys->access_key_id = held->texts[0];
    keys->secret_access_key = held->texts[1];
    keys->session_token = held->texts[2];
    keys->expires_ms = ((int64_t)time(NULL) + LEASE_S) * 1000;
    return 0;
}

METHOD(jlong, putKeys, jlong address, jobjectArray texts)
{
    key_box *box = address != 0 ? pointer_of(address) : binding_allocate(env, sizeof *box);
    held_keys *held = binding_allocate(env, sizeof *held);
    char **copies = binding_texts(env, texts);

    if (box == NULL || held == NULL || (*env)->ExceptionCheck(env)) {
        if (address == 0)
            free((void *)box);
        free(held);
        binding_free_texts(copies);
        return 0;
    }
    *held = (held_keys){copies, address != 0 ? atomic_load(box) : NULL};
    atomic_store(box, held);
    return address_of((const void *)box);
}

typedef struct {
    JNIEnv *env;
    jobjectArray texts;
    jlong expires_ms;
} keys_answer;

static void
take_keys(void *context, const ckpt_keys *keys)
{
    keys_answer *answer = context;
    JNIEnv *env = answer->env;
    const char *texts[] = {keys->access_key_id, keys->secret_access_key,
                           keys->session_token ? keys->session_token : ""};

    for (jsize i = 0; i < 3; i++) {
        jbyteArray bytes = binding_bytes(env, texts[i], strlen(texts[i]));

        if (!(*env)->ExceptionCheck(env))
            (*env)->SetObjectArrayElement(env, answer->texts, i, bytes);
    }
    answer->expires_ms = keys->expires_ms;
}

METHOD(jlong, sessionKeys, jlong storage, jobjectArray texts)
{
    keys_answer answer = {env, texts, 0};
    ckpt_error *error = NULL;

    (void)TRY(&error, storage->session_keys, pointer_of(storage), take_keys, &answer, NULL);
    return answer.expires_ms;
}
