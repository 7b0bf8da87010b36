/* libckpt: finds the plugin's file, loads it and checks its tables. */
#include <ckpt/host.h>

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLUGIN_FILE "ckpt_s3.so"

/* Relative to the folder that libckpt is installed in. */
#define INSTALLED_PLUGIN "/ckpt/" PLUGIN_FILE

/* Tables only grow, so every plugin of this major version has all of version 1's members. */
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))

/* How every table starts. Function pointers follow. */
typedef struct table_head {
    uint32_t size;
    uint32_t version;
} table_head;

typedef struct reason_buffer {
    char *text;
    size_t size;
} reason_buffer;

__attribute__((format(printf, 3, 4))) static ckpt_status
refuse(const reason_buffer *reason, ckpt_status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason->text, reason->size, format, arguments);
    va_end(arguments);
    return status;
}

static const char *
file_holding(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) != 0 ? info.dli_fname : NULL;
}

/* Look for INSTALLED_PLUGIN under this library's folder, so that an installation can be moved. */
static bool
find_beside_library(char path[PATH_MAX])
{
    static const char anchor = 0;
    const char *library = file_holding(&anchor);
    char *end;

    if (library == NULL || realpath(library, path) == NULL)
        return false;
    end = strrchr(path, '/');
    if ((size_t)(end - path) + sizeof INSTALLED_PLUGIN > PATH_MAX)
        return false;
    memcpy(end, INSTALLED_PLUGIN, sizeof INSTALLED_PLUGIN);
    return access(path, F_OK) == 0;
}

static const char *
default_path(char buffer[PATH_MAX])
{
    const char *chosen = secure_getenv("CKPT_PLUGIN");

    if (chosen != NULL && chosen[0] != '\0')
        return chosen;
    return find_beside_library(buffer) ? buffer : CKPT_PLUGIN_DIR "/" PLUGIN_FILE;
}

/* Say what is wrong with a table of functions, or give NULL. */
static const char *
table_fault(const void *table, size_t required_size)
{
    void (*function)(void);
    table_head head;

    if (table == NULL)
        return "is missing";
    memcpy(&head, table, sizeof head);
    if (head.version < 1 || head.size < required_size)
        return "is older than version 1";
    for (size_t offset = sizeof head; offset < required_size; offset += sizeof function) {
        memcpy(&function, (const char *)table + offset, sizeof function);
        if (function == NULL)
            return "lacks a function";
    }
    return NULL;
}

static ckpt_status
check_tables(const ckpt_plugin *plugin, const char *path, const reason_buffer *reason)
{
    const struct {
        const char *name;
        const void *table;
        size_t required_size;
    } tables[] = {
        {"error", plugin->error, SIZE_THROUGH(ckpt_error_api, free)},
        {"cancel", plugin->cancel, SIZE_THROUGH(ckpt_cancel_api, free)},
        {"storage", plugin->storage, SIZE_THROUGH(ckpt_storage_api, inline_limit)},
        {"location", plugin->location, SIZE_THROUGH(ckpt_location_api, free)},
        {"stream", plugin->stream, SIZE_THROUGH(ckpt_stream_api, close)},
        {"metadata", plugin->metadata, SIZE_THROUGH(ckpt_metadata_api, close)},
        {"completed", plugin->completed, SIZE_THROUGH(ckpt_completed_api, free)},
        {"handle", plugin->handle, SIZE_THROUGH(ckpt_handle_api, free)},
        {"reader", plugin->reader, SIZE_THROUGH(ckpt_reader_api, close)},
        {"tasks", plugin->tasks, SIZE_THROUGH(ckpt_tasks_api, free)},
        {"snapshot", plugin->snapshot, SIZE_THROUGH(ckpt_snapshot_api, free)},
        {"objects", plugin->objects, SIZE_THROUGH(ckpt_objects_api, copy_missing)},
    };

    for (size_t i = 0; i < sizeof tables / sizeof tables[0]; i++) {
        const char *fault = table_fault(tables[i].table, tables[i].required_size);

        if (fault != NULL)
            return refuse(reason, CKPT_UNSUPPORTED, "cannot use the plugin '%s': its %s table %s",
                          path, tables[i].name, fault);
    }
    return CKPT_OK;
}

static ckpt_status
load(const char *path, const ckpt_plugin **plugin, const reason_buffer *reason)
{
    const size_t entry_table_size = offsetof(ckpt_plugin, objects) + sizeof(void *);
    char absolute[PATH_MAX];
    const ckpt_plugin *loaded;
    ckpt_entry_fn entry;
    ckpt_status status;
    void *library;

    /* Given a bare name, dlopen() would search the library path. */
    if (realpath(path, absolute) == NULL) {
        int cause = errno;
        char text[128];

        return refuse(reason, cause == ENOENT ? CKPT_NOT_FOUND : CKPT_IO,
                      "cannot find the plugin '%s': %s", path,
                      strerror_r(cause, text, sizeof text));
    }

    /* RTLD_NODELETE: the plugin's threads and exit handlers would crash if it were unmapped. */
    library = dlopen(absolute, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library == NULL)
        return refuse(reason, CKPT_IO, "cannot load the plugin: %s", dlerror());

    *(void **)&entry = dlsym(library, CKPT_ENTRY_NAME);
    if (entry == NULL)
        return refuse(reason, CKPT_UNSUPPORTED,
                      "'%s' is not a ckpt plugin of major version 1: it has no " CKPT_ENTRY_NAME,
                      path);

    loaded = entry();
    if (loaded == NULL || loaded->version < 1 || loaded->size < entry_table_size ||
        loaded->release == NULL)
        return refuse(reason, CKPT_UNSUPPORTED,
                      "cannot use the plugin '%s': its entry table is incomplete", path);

    status = check_tables(loaded, path, reason);
    if (status == CKPT_OK)
        *plugin = loaded;
    return status;
}

ckpt_status
ckpt_host_load(const char *path, const ckpt_plugin **plugin, char *reason, size_t reason_size)
{
    reason_buffer buffer;
    char found[PATH_MAX];

    buffer.text = reason;
    buffer.size = reason_size;
    if (plugin == NULL)
        return refuse(&buffer, CKPT_INVALID, "ckpt_host_load: `plugin` is NULL");
    *plugin = NULL;
    return load(path != NULL ? path : default_path(found), plugin, &buffer);
}

const char *
ckpt_host_path(const ckpt_plugin *plugin)
{
    return file_holding(plugin);
}
