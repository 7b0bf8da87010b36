/* Offers the tables of the plugin in $REAL_PLUGIN, changed as $FLAW says, to test their checks. */
#include <ckpt/plugin.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const ckpt_plugin *ckpt_plugin_v1(void);

const ckpt_plugin *
ckpt_plugin_v1(void)
{
    static ckpt_plugin plugin;
    static struct {
        ckpt_stream_api known;
        void (*added_later)(void);
    } stream;
    static ckpt_error_api error;
    static ckpt_completed_api completed;
    static ckpt_metadata_api metadata;
    const char *flaw = getenv("FLAW");
    void *library = dlopen(getenv("REAL_PLUGIN"), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    ckpt_entry_fn entry;

    if (flaw == NULL || library == NULL || strcmp(flaw, "no entry table") == 0)
        return NULL;
    *(void **)&entry = dlsym(library, CKPT_ENTRY_NAME);
    plugin = *entry();
    stream.known = *plugin.stream;
    plugin.stream = &stream.known;

    if (strcmp(flaw, "short entry table") == 0) {
        plugin.size = offsetof(ckpt_plugin, reader);
    } else if (strcmp(flaw, "missing table") == 0) {
        plugin.reader = NULL;
    } else if (strcmp(flaw, "short table") == 0) {
        stream.known.size = offsetof(ckpt_stream_api, close);
    } else if (strcmp(flaw, "version 0") == 0) {
        stream.known.version = 0;
    } else if (strcmp(flaw, "missing function") == 0) {
        stream.known.close = NULL;
    } else if (strcmp(flaw, "newer table") == 0) {
        stream.known.size = sizeof stream;
        stream.known.version++;
    } else if (strcmp(flaw, "first error table") == 0) {
        error = *plugin.error;
        error.size = offsetof(ckpt_error_api, url);
        error.version = 1;
        plugin.error = &error;
    } else if (strcmp(flaw, "first completed table") == 0) {
        completed = *plugin.completed;
        completed.size = offsetof(ckpt_completed_api, metadata_sha256);
        completed.version = 1;
        plugin.completed = &completed;
    } else if (strcmp(flaw, "first metadata table") == 0) {
        metadata = *plugin.metadata;
        metadata.size = sizeof metadata;
        metadata.version = 1;
        plugin.metadata = &metadata;
    } else if (strcmp(flaw, "first entry table") == 0) {
        plugin.size = offsetof(ckpt_plugin, unclaimed);
        plugin.version = 1;
    }
    return &plugin;
}
