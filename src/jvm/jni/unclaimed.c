/* Binds the `unclaimed` table, and finds the files that a `_metadata` needs from its folder. */
#include "binding.h"

#include "flinkmeta/flinkmeta.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The bytes of a `_metadata`, which may be too many for the JVM's heap. */
typedef struct metadata_copy {
    FILE *stream;
    char *bytes;
    size_t size;
} metadata_copy;

static void
throw_no_memory(JNIEnv *env)
{
    binding_throw(env, CKPT_NO_MEMORY, "out of memory");
}

/* Makes the copy if `address` is 0, and gives it. */
METHOD(jlong, appendToCopy, jlong address, jbyteArray data, jint offset, jint length)
{
    metadata_copy *copy = pointer_of(address);

    if (copy == NULL) {
        copy = calloc(1, sizeof *copy);
        if (copy == NULL || (copy->stream = open_memstream(&copy->bytes, &copy->size)) == NULL) {
            free(copy);
            throw_no_memory(env);
            return 0;
        }
    }

    /* A failure stays in the stream, for confirm() to report. */
    jbyte piece[4096];
    for (jint size; length > 0 && !(*env)->ExceptionCheck(env); offset += size, length -= size) {
        size = length < (jint)sizeof piece ? length : (jint)sizeof piece;
        (*env)->GetByteArrayRegion(env, data, offset, size, piece);
        (void)fwrite(piece, 1, (size_t)size, copy->stream);
    }
    return address_of(copy);
}

METHOD(void, freeCopy, jlong address)
{
    metadata_copy *copy = pointer_of(address);

    if (copy == NULL)
        return;
    (void)fclose(copy->stream);
    free(copy->bytes);
    free(copy);
}

/* Bytes that are not Flink's metadata reference nothing. False when out of memory. */
static bool
parse_copy(metadata_copy *copy, flink_metadata *metadata)
{
    flink_error ignored;

    if (copy == NULL)
        return true;
    if (fflush(copy->stream) != 0 || ferror(copy->stream))
        return false;

    flink_status status = flink_metadata_parse(copy->bytes, copy->size, metadata, &ignored);
    if (status != FLINK_OK) {
        flink_metadata_clear(metadata);
        *metadata = (flink_metadata){0};
    }
    return status != FLINK_NO_MEMORY;
}

/* The path of the file below `folder`, or NULL if it is elsewhere. s3, s3a and s3p are alike. */
static const char *
name_in(const char *folder, const flink_reference *reference)
{
    if (reference->kind == FLINK_RELATIVE_FILE)
        return reference->path;

    const char *place = strstr(folder, "://");
    const char *path = strstr(reference->path, "://");
    if (reference->kind == FLINK_MERGING_FOLDER || place == NULL || path == NULL)
        return NULL;

    size_t length = strlen(place);
    return strncmp(path, place, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* The URLs in `folder` that the metadata references, and then `more`, for binding_free_texts().
 * NULL when out of memory. */
static char **
list_files(const char *folder, const flink_metadata *metadata, char *const *more, size_t *count)
{
    size_t more_count = 0;
    while (more[more_count] != NULL)
        more_count++;

    char **files = (char **)calloc(metadata->reference_count + more_count + 1, sizeof *files);
    bool is_whole = files != NULL;

    for (size_t i = 0; is_whole && i < metadata->reference_count; i++) {
        const char *name = name_in(folder, &metadata->references[i]);
        char *url = NULL;

        if (name == NULL)
            continue;
        is_whole = asprintf(&url, "%s/%s", folder, name) >= 0;
        files[(*count)++] = is_whole ? url : NULL;
    }
    for (size_t i = 0; is_whole && i < more_count; i++) {
        files[*count] = strdup(more[i]);
        is_whole = files[(*count)++] != NULL;
    }
    if (is_whole)
        return files;
    binding_free_texts(files);
    return NULL;
}

METHOD(void, confirm, jlong storage, jbyteArray folder, jlong copy, jobjectArray own_files,
       jlong token)
{
    char *url = binding_text(env, folder);
    char **own = binding_texts(env, own_files);
    flink_metadata metadata = {0};
    char **files = NULL;
    size_t count = 0;
    ckpt_error *error = NULL;

    if (url != NULL && own != NULL && parse_copy(pointer_of(copy), &metadata))
        files = list_files(url, &metadata, own, &count);
    if (files == NULL)
        throw_no_memory(env);
    else
        (void)TRY(&error, unclaimed->confirm, pointer_of(storage), url, (const char *const *)files,
                  count, CALL(token));
    flink_metadata_clear(&metadata);
    binding_free_texts(files);
    binding_free_texts(own);
    free(url);
}

/* False if the folder holds another writer's checkpoint. `output` may be 0. */
METHOD(jboolean, removeFailed, jlong storage, jbyteArray folder, jlong output, jlong token)
{
    char *url = binding_text(env, folder);
    ckpt_error *error = NULL;
    bool is_allowed = false;

    if (url != NULL) {
        ckpt_status status = ckpt->unclaimed->remove(pointer_of(storage), url, pointer_of(output),
                                                     CALL(token), &error);

        is_allowed = status != CKPT_CONFLICT && binding_check(env, status, &error);
    }
    ckpt->error->free(error);
    free(url);
    return is_allowed;
}
