/* Binds the resumable outputs of the `objects` table. objects.c writes and finishes them. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

METHOD(jlong, createUpload, jlong storage, jbyteArray url)
{
    char *text = binding_text(env, url);
    ckpt_output *output = NULL;
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->create, pointer_of(storage), text, CKPT_OBJECT_RESUMABLE, &output);
    free(text);
    return address_of(output);
}

METHOD(jlong, adoptUpload, jlong storage, jbyteArray url, jbyteArray id, jobjectArray etags,
       jlong part_bytes, jbyteArray tail_url, jlong tail_bytes, jlong token)
{
    uint64_t part_count = (uint64_t)(*env)->GetArrayLength(env, etags);
    char *text = binding_text(env, url);
    char *upload_id = binding_text(env, id);
    char **tags = binding_texts(env, etags);
    char *tail = binding_text(env, tail_url);
    const ckpt_upload_state state = {
        .size = sizeof state,
        .upload_id = upload_id,
        .etags = (const char *const *)tags,
        .part_count = part_count,
        .part_bytes = (uint64_t)part_bytes,
        .tail_url = tail,
        .tail_bytes = (uint64_t)tail_bytes,
    };
    ckpt_output *output = NULL;
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->adopt, pointer_of(storage), text, &state, CALL(token), &output);
    free(text);
    free(upload_id);
    binding_free_texts(tags);
    free(tail);
    return address_of(output);
}

static bool
set_text(JNIEnv *env, jobjectArray texts, jsize index, const char *text)
{
    jbyteArray bytes = binding_bytes(env, text, strlen(text));

    if (bytes != NULL)
        (*env)->SetObjectArrayElement(env, texts, index, bytes);
    (*env)->DeleteLocalRef(env, bytes);
    return !(*env)->ExceptionCheck(env);
}

/* Gives the upload's id and then its ETags. `sizes` gets the bytes in parts, and in the tail. */
METHOD(jobjectArray, exportUpload, jlong output, jbyteArray tail_url, jlongArray sizes, jlong token)
{
    char *tail = binding_text(env, tail_url);
    ckpt_upload_state state = {.size = sizeof state};
    ckpt_error *error = NULL;
    jobjectArray texts = NULL;
    jclass text_class = NULL;

    if (TRY(&error, objects->export_upload, pointer_of(output), tail, CALL(token), &state))
        text_class = (*env)->FindClass(env, "[B");
    if (text_class != NULL)
        texts = (*env)->NewObjectArray(env, (jsize)state.part_count + 1, text_class, NULL);

    bool is_whole = texts != NULL && set_text(env, texts, 0, state.upload_id);

    for (jsize i = 0; is_whole && i < (jsize)state.part_count; i++)
        is_whole = set_text(env, texts, i + 1, state.etags[i]);
    if (is_whole)
        (*env)->SetLongArrayRegion(env, sizes, 0, 2,
                                   (jlong[]){(jlong)state.part_bytes, (jlong)state.tail_bytes});
    free(tail);
    return texts;
}

METHOD(void, detachUpload, jlong output)
{
    ckpt->objects->detach(pointer_of(output));
}
