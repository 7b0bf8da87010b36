/* Generates, writes and reads back the sample objects of `ckpt doctor`. */
#include "cli/doctor/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

size_t
sample_piece(content bytes, size_t offset, unsigned char piece[PIECE])
{
    size_t size = bytes.size - offset < PIECE ? bytes.size - offset : PIECE;

    for (size_t i = 0; i < size; i++)
        piece[i] = (unsigned char)((offset + i) % 251 + bytes.seed);
    return size;
}

ckpt_status
sample_name(doctor_run *run, const char *name, int number, doctor_object **object,
            cli_failure *failure)
{
    char *url;

    if (run->object_count == MAX_OBJECTS ||
        asprintf(&url, "%s/%s-%d", run->folder, name, number) < 0) {
        fail_no_memory(failure);
        return CKPT_NO_MEMORY;
    }
    for (*object = run->objects; *object < run->objects + run->object_count; (*object)++) {
        if (strcmp((*object)->url, url) == 0) {
            free(url);
            return CKPT_OK;
        }
    }
    run->objects[run->object_count++].url = url;
    return CKPT_OK;
}

ckpt_status
sample_note_write(doctor_object *object, ckpt_status status)
{
    if (status != CKPT_DENIED && status != CKPT_IO)
        object->may_exist = true;
    return status;
}

ckpt_status
sample_append(ckpt_output *output, content bytes, cli_failure *failure)
{
    unsigned char piece[PIECE];
    ckpt_status status = CKPT_OK;

    for (size_t offset = 0; status == CKPT_OK && offset < bytes.size; offset += PIECE)
        status = ckpt->objects->write(output, piece, sample_piece(bytes, offset, piece), NULL,
                                      &failure->cause);
    return status;
}

ckpt_status
sample_prepare(doctor_run *run, const doctor_object *object, uint32_t flags, content bytes,
               ckpt_output **output, cli_failure *failure)
{
    ckpt_status status =
        ckpt->objects->create(run->storage, object->url, flags, output, &failure->cause);

    return status == CKPT_OK ? sample_append(*output, bytes, failure) : status;
}

ckpt_status
sample_put(doctor_run *run, doctor_object *object, uint32_t flags, content bytes,
           cli_failure *failure)
{
    ckpt_output *output = NULL;
    ckpt_status status = sample_prepare(run, object, flags, bytes, &output, failure);

    if (status == CKPT_OK)
        status = sample_note_write(object, ckpt->objects->finish(output, NULL, &failure->cause));
    ckpt->objects->close(output);
    return status;
}

ckpt_status
sample_put_new(doctor_run *run, const char *name, int number, content bytes, doctor_object **object,
               cli_failure *failure)
{
    ckpt_status status = sample_name(run, name, number, object, failure);

    return status == CKPT_OK ? sample_put(run, *object, 0, bytes, failure) : status;
}

static ckpt_status
make_file(content bytes, int *fd, cli_failure *failure)
{
    unsigned char piece[PIECE];
    bool is_whole = (*fd = memfd_create("sample", MFD_CLOEXEC)) >= 0;

    for (size_t offset = 0; is_whole && offset < bytes.size; offset += PIECE) {
        size_t size = sample_piece(bytes, offset, piece);

        is_whole = write(*fd, piece, size) == (ssize_t)size;
    }
    return is_whole ? CKPT_OK : fail_errno(failure, "make a file in memory for", "a sample");
}

ckpt_status
sample_put_file(doctor_run *run, const char *name, int number, content bytes,
                doctor_object **object, cli_failure *failure)
{
    ckpt_output *output = NULL;
    int fd = -1;
    ckpt_status status = sample_name(run, name, number, object, failure);

    if (status == CKPT_OK)
        status = make_file(bytes, &fd, failure);
    if (status == CKPT_OK)
        status = ckpt->objects->create(run->storage, (*object)->url, 0, &output, &failure->cause);
    if (status == CKPT_OK)
        status = ckpt->objects->write_file(output, fd, 0, bytes.size, NULL, &failure->cause);
    if (status == CKPT_OK)
        status = sample_note_write(*object, ckpt->objects->finish(output, NULL, &failure->cause));
    ckpt->objects->close(output);
    if (fd >= 0)
        close(fd);
    return status;
}

ckpt_status
sample_expect(doctor_run *run, const doctor_object *object, content bytes, cli_failure *failure)
{
    unsigned char expected[PIECE];
    unsigned char found[PIECE];
    ckpt_reader *reader = NULL;
    ckpt_status status;
    bool is_same;

    if (run->verdicts[CHECK_READ] == VERDICT_FAILED)
        return CKPT_OK;
    status = ckpt->objects->open(run->storage, object->url, NULL, &reader, &failure->cause);
    is_same = status == CKPT_OK && ckpt->reader->length(reader) == bytes.size;
    for (size_t offset = 0, count = 0; is_same && offset < bytes.size; offset += PIECE) {
        status = ckpt->reader->read(reader, found, PIECE, NULL, &count, &failure->cause);
        is_same = status == CKPT_OK && count == sample_piece(bytes, offset, expected) &&
                  memcmp(found, expected, count) == 0;
    }
    ckpt->reader->close(reader);
    if (status == CKPT_NOT_FOUND)
        return fail(failure, CKPT_UNSUPPORTED, "an object that was just written is not there");
    if (status == CKPT_DAMAGED || (status == CKPT_OK && !is_same))
        return fail(failure, CKPT_UNSUPPORTED, "'%s' does not hold what was written", object->url);
    return status;
}
