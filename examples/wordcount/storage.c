/* Loads the plugin, reports its errors, and wraps its streams with fopencookie(). */
#include "storage.h"

#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include "record.h"

const ckpt_plugin *ckpt;

static void
load_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    ckpt_entry_fn entry = NULL;

    if (library != NULL)
        *(void **)&entry = dlsym(library, CKPT_ENTRY_NAME);
    if (entry == NULL)
        errx(EXIT_FAILURE, "cannot load the plugin (name it with --plugin): %s", dlerror());
    ckpt = entry();
    if (!CKPT_HAS(ckpt_metadata_api, ckpt->metadata, write_handle))
        errx(EXIT_FAILURE, "the plugin, of release %s, is too old", ckpt->release);
}

static void
log_line(void *context, int32_t level, const char *message)
{
    (void)context;
    (void)level;
    warnx("%s", message);
}

ckpt_storage *
storage_open(const struct settings *settings, int64_t epoch)
{
    char digits[sizeof "-9223372036854775808"];
    const char *owner[] = {"epoch", digits, NULL};
    ckpt_config config = {
        .size = sizeof config,
        .checkpoint_url = settings->job_url,
        .options = settings->options,
        .log = log_line,
        .default_options = epoch != 0 ? owner : NULL,
    };
    ckpt_storage *storage;
    ckpt_error *error = NULL;

    snprintf(digits, sizeof digits, "%" PRId64, epoch);
    load_plugin(settings->plugin_path);
    require(ckpt->storage->open(&config, &storage, &error), &error);
    return storage;
}

bool
succeeded(ckpt_status status, ckpt_error **error)
{
    if (status == CKPT_OK)
        return true;
    warnx("%s", ckpt->error->message(*error));
    ckpt->error->free(*error);
    *error = NULL;
    if (status == CKPT_CONFLICT)
        errx(EXIT_SUPERSEDED, "stopping, since another process has taken over the job");
    return false;
}

void
require(ckpt_status status, ckpt_error **error)
{
    if (!succeeded(status, error))
        exit(EXIT_FAILURE);
}

static FILE *
open_cookie(void *cookie, const char *mode, cookie_io_functions_t functions)
{
    FILE *file = fopencookie(cookie, mode, functions);

    if (file == NULL)
        err(EXIT_FAILURE, "opening a stream");
    return file;
}

/* A stream repeats its first failure, so it is enough to report the one found on closing. */
static ssize_t
write_state(void *stream, const char *bytes, size_t size)
{
    return ckpt->stream->write(stream, bytes, size, NULL, NULL) == CKPT_OK ? (ssize_t)size : 0;
}

static int
check_state(void *stream)
{
    ckpt_error *error = NULL;

    return succeeded(ckpt->stream->flush(stream, &error), &error) ? 0 : EOF;
}

FILE *
stream_as_file(ckpt_stream *stream)
{
    cookie_io_functions_t functions = {.write = write_state, .close = check_state};

    return open_cookie(stream, "w", functions);
}

static ssize_t
read_bytes(void *reader, char *buffer, size_t size)
{
    ckpt_error *error = NULL;
    size_t count;

    require(ckpt->reader->read(reader, buffer, size, NULL, &count, &error), &error);
    return (ssize_t)count;
}

static int
close_reader(void *reader)
{
    ckpt->reader->close(reader);
    return 0;
}

ckpt_reader *
handle_open(ckpt_handle *handle, const ckpt_completed *checkpoint)
{
    ckpt_origin origin = {.size = sizeof origin, .completed = checkpoint};
    ckpt_reader *reader;
    ckpt_error *error = NULL;

    require(ckpt->handle->open(handle, &origin, NULL, &reader, &error), &error);
    return reader;
}

FILE *
handle_as_file(ckpt_handle *handle, const ckpt_completed *checkpoint)
{
    cookie_io_functions_t functions = {.read = read_bytes, .close = close_reader};

    return open_cookie(handle_open(handle, checkpoint), "r", functions);
}

void
handle_send(ckpt_handle *handle, FILE *file)
{
    ckpt_error *error = NULL;
    const void *bytes = NULL;
    size_t size = 0;

    if (handle != NULL)
        require(ckpt->handle->to_bytes(handle, 0, NULL, &bytes, &size, &error), &error);
    record_write(file, RECORD_HANDLE, 0, bytes, size);
}
