/*
 * Binds the `objects` table and its readers. Bytes are copied through a buffer, since pinning an
 * array during a blocking call would hold up the garbage collector.
 */
#include "binding.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECE_BYTES = 64 * 1024 };

static jint
piece_of(jint length)
{
    return length < PIECE_BYTES ? length : PIECE_BYTES;
}

METHOD(jlong, create, jlong storage, jbyteArray url, jint flags)
{
    char *text = binding_text(env, url);
    ckpt_output *output = NULL;
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->create, pointer_of(storage), text, (uint32_t)flags, &output);
    free(text);
    return address_of(output);
}

METHOD(void, write, jlong output, jbyteArray data, jint offset, jint length, jlong token)
{
    jbyte *piece = binding_allocate(env, (size_t)piece_of(length));
    ckpt_error *error = NULL;

    for (jint size; piece != NULL && length > 0; offset += size, length -= size) {
        size = piece_of(length);
        (*env)->GetByteArrayRegion(env, data, offset, size, piece);
        if (!TRY(&error, objects->write, pointer_of(output), piece, (size_t)size, CALL(token)))
            break;
    }
    free(piece);
}

METHOD(void, publish, jlong output, jboolean last, jlong token)
{
    ckpt_error *error = NULL;

    (void)(last ? TRY(&error, objects->finish, pointer_of(output), CALL(token))
                : TRY(&error, objects->sync, pointer_of(output), CALL(token)));
}

METHOD(void, closeOutput, jlong output)
{
    ckpt->objects->close(pointer_of(output));
}

METHOD(jlong, openReader, jlong storage, jbyteArray url, jlong position, jint size, jlong token)
{
    char *text = binding_text(env, url);
    ckpt_reader *reader = NULL;
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->open_at, pointer_of(storage), text, (uint64_t)position, (size_t)size,
              CALL(token), &reader);
    free(text);
    return address_of(reader);
}

METHOD(jlong, length, jlong reader)
{
    return (jlong)ckpt->reader->length(pointer_of(reader));
}

/* Gives 0 at the end, and after a failure. */
static jint
read_bytes(JNIEnv *env, ckpt_reader *reader, jlong position, bool is_random, void *buffer,
           jint size, jlong token)
{
    ckpt_error *error = NULL;
    size_t count = 0;

    if (is_random)
        (void)TRY(&error, reader->read_at, reader, (uint64_t)position, buffer, (size_t)size,
                  CALL(token), &count);
    else if (TRY(&error, reader->seek, reader, (uint64_t)position))
        (void)TRY(&error, reader->read, reader, buffer, (size_t)size, CALL(token), &count);
    return (jint)count;
}

METHOD(jint, read, jlong reader, jlong position, jboolean is_random, jbyteArray data, jint offset,
       jint size, jlong token)
{
    jbyte *piece = binding_allocate(env, (size_t)size);
    jint count = read_bytes(env, pointer_of(reader), position, is_random, piece, size, token);

    if (count > 0)
        (*env)->SetByteArrayRegion(env, data, offset, count, piece);
    free(piece);
    return count;
}

/* A direct buffer never moves, so it is filled in place. */
METHOD(jint, readDirect, jlong reader, jlong position, jboolean is_random, jobject buffer,
       jint offset, jint size, jlong token)
{
    char *start = (*env)->GetDirectBufferAddress(env, buffer);

    if (start == NULL) {
        binding_throw(env, CKPT_UNSUPPORTED, "this JVM hides the memory of direct buffers");
        return 0;
    }
    return read_bytes(env, pointer_of(reader), position, is_random, start + offset, size, token);
}

METHOD(void, closeReader, jlong reader)
{
    ckpt->reader->close(pointer_of(reader));
}

static int
open_file(void *paths, size_t index, int *fd, uint64_t *offset)
{
    (void)offset;
    *fd = open(((char **)paths)[index], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return *fd < 0 ? errno : 0;
}

static int
close_file(void *paths, size_t index, int fd, ckpt_status status)
{
    if (status != CKPT_OK)
        unlink(((char **)paths)[index]);
    return close(fd) == 0 ? 0 : errno;
}

METHOD(void, download, jlong storage, jobjectArray urls, jlongArray lengths, jobjectArray paths,
       jlong token)
{
    jsize count = (*env)->GetArrayLength(env, lengths);
    char **sources = binding_texts(env, urls);
    char **targets = binding_texts(env, paths);
    jlong *sizes = binding_allocate(env, (size_t)count * sizeof *sizes);
    const ckpt_sink sink = {sizeof sink, (void *)targets, open_file, close_file};
    ckpt_error *error = NULL;

    if (sizes != NULL)
        (*env)->GetLongArrayRegion(env, lengths, 0, count, sizes);
    (void)TRY(&error, objects->read_into, pointer_of(storage), (const char *const *)sources,
              (const uint64_t *)sizes, (size_t)count, &sink, CALL(token));
    free(sizes);
    binding_free_texts(sources);
    binding_free_texts(targets);
}

typedef struct visitor {
    JNIEnv *env;
    jclass class;
    jmethodID add;
    jobject entries;
} visitor;

static visitor
new_visitor(JNIEnv *env, jclass class, jobject entries)
{
    jmethodID add = (*env)->GetStaticMethodID(env, class, "addEntry", "(Ljava/util/List;[BJJZ)V");

    return (visitor){env, class, add, entries};
}

static int
add_entry(void *context, const ckpt_object_info *info)
{
    const visitor *list = context;
    JNIEnv *env = list->env;
    jbyteArray name = binding_bytes(env, info->name, info->name ? strlen(info->name) : 0);

    if (name != NULL)
        (*env)->CallStaticVoidMethod(env, list->class, list->add, list->entries, name,
                                     (jlong)info->length, (jlong)info->time_ms,
                                     (jboolean)(info->is_folder != 0));

    int failed = (*env)->ExceptionCheck(env);
    (*env)->DeleteLocalRef(env, name);
    return failed;
}

/* Adds one entry to `entries`, or none if nothing is at `url`. */
METHOD(void, stat, jlong storage, jbyteArray url, jboolean folders, jobject entries, jlong token)
{
    visitor list = new_visitor(env, class, entries);
    char *text = binding_text(env, url);
    ckpt_object_info info = {.size = sizeof info};
    ckpt_error *error = NULL;

    if (text != NULL) {
        ckpt_status status =
            ckpt->objects->stat(pointer_of(storage), text, folders ? CKPT_OBJECT_FOLDERS : 0,
                                CALL(token), &info, &error);

        if (status != CKPT_NOT_FOUND && binding_check(env, status, &error))
            add_entry(&list, &info);
    }
    ckpt->error->free(error);
    free(text);
}

METHOD(void, list, jlong storage, jbyteArray url, jboolean recursive, jobject entries, jlong token)
{
    visitor list = new_visitor(env, class, entries);
    char *text = binding_text(env, url);
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->list, pointer_of(storage), text,
              recursive ? CKPT_OBJECT_RECURSIVE : 0, add_entry, &list, CALL(token));
    free(text);
}

METHOD(void, copy, jlong storage, jbyteArray source, jbyteArray target, jlong token)
{
    char *from = binding_text(env, source);
    char *to = binding_text(env, target);
    ckpt_error *error = NULL;

    (void)TRY(&error, objects->copy, pointer_of(storage), from, to, CALL(token));
    free(from);
    free(to);
}

METHOD(void, remove, jlong storage, jbyteArray url, jboolean prefix, jlong token)
{
    char *text = binding_text(env, url);
    ckpt_error *error = NULL;

    (void)(prefix
               ? TRY(&error, objects->remove_prefix, pointer_of(storage), text, CALL(token), NULL)
               : TRY(&error, objects->remove, pointer_of(storage), text, CALL(token)));
    free(text);
}
