/* Loads the plugin, opens storages and cancel tokens, and converts values between C and Java. */
#include "binding.h"

#include <ckpt/host.h>

#include <stdlib.h>
#include <string.h>

const ckpt_plugin *ckpt;

static JavaVM *machine;
static jclass native_class;
static jmethodID log_method;
static jmethodID fail_method;

void
binding_throw(JNIEnv *env, ckpt_status status, const char *message)
{
    jbyteArray text = binding_bytes(env, message, strlen(message));

    if (text != NULL)
        (*env)->CallStaticVoidMethod(env, native_class, fail_method, (jint)status, text);
    (void)(*env)->ExceptionCheck(env);
}

bool
binding_check(JNIEnv *env, ckpt_status status, ckpt_error **error)
{
    if (status == CKPT_OK)
        return true;
    binding_throw(env, status, ckpt->error->message(*error));
    ckpt->error->free(*error);
    *error = NULL;
    return false;
}

void *
binding_allocate(JNIEnv *env, size_t size)
{
    void *memory = (*env)->ExceptionCheck(env) ? NULL : malloc(size + 1);

    if (memory == NULL)
        binding_throw(env, CKPT_NO_MEMORY, "out of memory");
    return memory;
}

jbyteArray
binding_bytes(JNIEnv *env, const void *data, size_t size)
{
    jbyteArray bytes = (*env)->ExceptionCheck(env) ? NULL : (*env)->NewByteArray(env, (jsize)size);

    if (bytes != NULL && size > 0)
        (*env)->SetByteArrayRegion(env, bytes, 0, (jsize)size, data);
    return bytes;
}

char *
binding_text(JNIEnv *env, jbyteArray bytes)
{
    if (bytes == NULL || (*env)->ExceptionCheck(env))
        return NULL;

    jsize size = (*env)->GetArrayLength(env, bytes);
    char *text = binding_allocate(env, (size_t)size);

    if (text != NULL) {
        (*env)->GetByteArrayRegion(env, bytes, 0, size, (jbyte *)text);
        text[size] = '\0';
    }
    return text;
}

char **
binding_texts(JNIEnv *env, jobjectArray array)
{
    jsize count = (*env)->ExceptionCheck(env) ? 0 : (*env)->GetArrayLength(env, array);
    size_t size = ((size_t)count + 1) * sizeof(char *);
    char **texts = (char **)binding_allocate(env, size);

    if (texts != NULL)
        memset((void *)texts, 0, size);
    for (jsize i = 0; texts != NULL && i < count && !(*env)->ExceptionCheck(env); i++) {
        jbyteArray each = (*env)->GetObjectArrayElement(env, array, i);

        texts[i] = binding_text(env, each);
        (*env)->DeleteLocalRef(env, each);
    }
    return texts;
}

void
binding_free_texts(char **texts)
{
    for (size_t i = 0; texts != NULL && texts[i] != NULL; i++)
        free(texts[i]);
    free((void *)texts);
}

/* Attach a plugin thread to the JVM only while it logs: the plugin would not detach it before it
 * exits. */
static void
forward_log(void *context, int32_t level, const char *message)
{
    JNIEnv *env = NULL;
    bool is_foreign = (*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_8) != JNI_OK;
    JavaVMAttachArgs attach = {JNI_VERSION_1_8, (char *)"ckpt", NULL};
    (void)context;

    if (is_foreign &&
        (*machine)->AttachCurrentThreadAsDaemon(machine, (void **)&env, &attach) != JNI_OK)
        return;
    if (!(*env)->ExceptionCheck(env)) {
        jbyteArray text = binding_bytes(env, message, strlen(message));

        if (text != NULL)
            (*env)->CallStaticVoidMethod(env, native_class, log_method, (jint)level, text);
        (*env)->ExceptionClear(env);
        (*env)->DeleteLocalRef(env, text);
    }
    if (is_foreign)
        (*machine)->DetachCurrentThread(machine);
}

METHOD(void, loadPlugin, jbyteArray path)
{
    char reason[CKPT_HOST_REASON_SIZE];

    if ((*env)->GetJavaVM(env, &machine) != JNI_OK ||
        (native_class = (*env)->NewGlobalRef(env, class)) == NULL ||
        (log_method = (*env)->GetStaticMethodID(env, class, "log", "(I[B)V")) == NULL ||
        (fail_method = (*env)->GetStaticMethodID(env, class, "fail", "(I[B)V")) == NULL)
        return;

    char *file = binding_text(env, path);
    ckpt_status status = ckpt_host_load(file, &ckpt, reason, sizeof reason);

    if (status != CKPT_OK)
        binding_throw(env, status, reason);
    else if (ckpt->version < 2 || ckpt->storage->version < 3 || ckpt->objects->version < 4 ||
             ckpt->reader->version < 2 || ckpt->unclaimed->version < 2 || ckpt->tasks->version < 2)
        binding_throw(env, CKPT_UNSUPPORTED, "the plugin in CKPT_PLUGIN is older than this jar");
    free(file);
}

METHOD(jlong, openStorage, jbyteArray url, jbyteArray job, jobjectArray options, jint log_level,
       jlong key_box)
{
    char *checkpoint_url = binding_text(env, url);
    char *job_id = binding_text(env, job);
    char **pairs = binding_texts(env, options);
    const ckpt_config config = {
        .size = sizeof config,
        .checkpoint_url = checkpoint_url,
        .job_id = job_id,
        .options = (const char *const *)pairs,
        .log = forward_log,
        .log_level = log_level,
        .keys = key_box != 0 ? binding_give_keys : NULL,
        .keys_context = pointer_of(key_box),
    };
    ckpt_storage *storage = NULL;
    ckpt_error *error = NULL;

    (void)TRY(&error, storage->open, &config, &storage);
    free(checkpoint_url);
    free(job_id);
    binding_free_texts(pairs);
    return address_of(storage);
}

METHOD(void, closeStorage, jlong storage)
{
    ckpt->storage->close(pointer_of(storage));
}

METHOD(void, counters, jlong storage, jlongArray values)
{
    ckpt_counters counters = {.size = sizeof counters};

    ckpt->storage->counters(pointer_of(storage), &counters);

    /* In the order of Counters.Kind. */
    const jlong totals[] = {
        (jlong)counters.requests,        (jlong)counters.bytes_sent, (jlong)counters.bytes_received,
        (jlong)counters.retries,         (jlong)counters.throttles,  (jlong)counters.hedges,
        (jlong)counters.unchecked_bytes,
    };
    (*env)->SetLongArrayRegion(env, values, 0, sizeof totals / sizeof *totals, totals);
}

/* A publish whose limit passes gets as long again to settle its outcome. Without a limit, it has
 * tried for all of `timeout` already. */
METHOD(jlong, newToken, jlong limit_ms)
{
    ckpt_call *call = binding_allocate(env, sizeof *call);
    ckpt_cancel *cancel = NULL;
    ckpt_error *error = NULL;

    if (call == NULL || !TRY(&error, cancel->create, &cancel)) {
        free(call);
        return 0;
    }
    *call = (ckpt_call){sizeof *call, .timeout_ms = (uint64_t)limit_ms, .cancel = cancel,
                        .settle_attempts = limit_ms > 0, .settle_cancel = cancel};
    return address_of(call);
}

METHOD(void, triggerToken, jlong token)
{
    ckpt->cancel->trigger(cancel_of(token));
}

METHOD(void, freeToken, jlong token)
{
    ckpt->cancel->free(cancel_of(token));
    free(pointer_of(token));
}
