/* What it takes to give the plugin Java's certificate authorities. */
#include "binding.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void
note_bundle(void *found, const char *name, const char *value, const char *source)
{
    (void)value;
    (void)source;
    if (strcmp(name, "ca_bundle") == 0)
        *(bool *)found = true;
}

METHOD(jboolean, hasBundle, jlong storage, jbyteArray url)
{
    char *text = binding_text(env, url);
    ckpt_error *error = NULL;
    bool found = false;

    (void)TRY(&error, storage->describe, pointer_of(storage), text, note_bundle, &found);
    free(text);
    return found;
}

/* libcurl reads the file again for new connections, and by then a cleaner may have emptied /tmp. */
METHOD(jint, keepInMemory, jbyteArray content)
{
    char *text = binding_text(env, content);

    if (text == NULL)
        return -1;

    size_t size = strlen(text);
    int fd = memfd_create("ckpt-authorities", MFD_CLOEXEC);

    errno = fd < 0 ? errno : ENOSPC; /* A short write sets none. */
    if (fd < 0 || write(fd, text, size) != (ssize_t)size) {
        char reason[128];

        binding_throw(env, CKPT_IO, strerror_r(errno, reason, sizeof reason));
        if (fd >= 0)
            close(fd);
    }
    free(text);
    return fd;
}
