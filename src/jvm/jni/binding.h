/*
 * Helpers that the JNI files share. Strings cross as UTF-8 byte arrays, since JNI's modified UTF-8
 * encodes an emoji differently and would name another key.
 */
#ifndef JNI_BINDING_H
#define JNI_BINDING_H

#include <ckpt/plugin.h>

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Declares and starts the static method `name` of ckpt.binding.Native. */
#define METHOD(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_ckpt_binding_Native_##name(JNIEnv *env, jclass class,              \
                                                           __VA_ARGS__);                           \
    JNIEXPORT type JNICALL Java_ckpt_binding_Native_##name(                                        \
        __attribute__((unused)) JNIEnv *env, __attribute__((unused)) jclass class, __VA_ARGS__)

/* What Java holds as a token is a ckpt_call, with its own cancel token and time limit. */
#define CALL(token) ((const ckpt_call *)pointer_of(token))

/* For a call that publishes, when its caller cannot handle an unknown outcome: the plugin gets one
 * more `timeout` to settle it. `token` may be 0. */
#define SETTLING_CALL(token)                                                                       \
    (&(ckpt_call){sizeof(ckpt_call), .cancel = cancel_of(token), .settle_attempts = 1,             \
                  .settle_cancel = cancel_of(token)})

/* Calls a function of the plugin unless an exception is pending, and throws if it fails. */
#define TRY(error, function, ...)                                                                  \
    (!(*env)->ExceptionCheck(env) && binding_check(env, ckpt->function(__VA_ARGS__, error), error))

extern const ckpt_plugin *ckpt;

static inline void *
pointer_of(jlong address)
{
    return (void *)(intptr_t)address; // NOLINT(performance-no-int-to-ptr): Java holds our pointers.
}

static inline jlong
address_of(const void *pointer)
{
    return (jlong)(intptr_t)pointer;
}

static inline ckpt_cancel *
cancel_of(jlong token)
{
    return token == 0 ? NULL : CALL(token)->cancel;
}

/* Throws a CkptException, unless another exception is pending. */
void binding_throw(JNIEnv *env, ckpt_status status, const char *message);

/* Throws and frees *error unless `status` is CKPT_OK. */
bool binding_check(JNIEnv *env, ckpt_status status, ckpt_error **error);

/* These give NULL once an exception is pending, and throw when out of memory. */
void *binding_allocate(JNIEnv *env, size_t size);
jbyteArray binding_bytes(JNIEnv *env, const void *data, size_t size);

/* A copy that ends in a NUL, for free(). NULL for a null array. */
char *binding_text(JNIEnv *env, jbyteArray bytes);

/* binding_text() for each element of `array`. The result ends with NULL. */
char **binding_texts(JNIEnv *env, jobjectArray array);
void binding_free_texts(char **texts);

/* A ckpt_keys_fn, whose context is the address of a KeyBox. */
int binding_give_keys(void *box, ckpt_keys *keys);

#endif
