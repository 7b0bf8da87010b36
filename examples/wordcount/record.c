/* Reads and writes records. */
#include "record.h"

#include <endian.h>
#include <err.h>
#include <stdlib.h>

/* Little-endian, so that a checkpoint can be restored on another kind of machine. */
struct header {
    uint32_t type;
    uint32_t size;
    uint64_t number;
};

void
record_write(FILE *file, enum record_type type, int64_t number, const void *bytes, size_t size)
{
    struct header header = {htole32(type), htole32((uint32_t)size), htole64((uint64_t)number)};

    if (size > UINT32_MAX)
        errx(EXIT_FAILURE, "a word of %zu bytes is too long", size);
    fwrite(&header, sizeof header, 1, file);
    if (size > 0)
        fwrite(bytes, 1, size, file);
}

bool
record_read(FILE *file, struct record *record)
{
    struct header header;
    char *bytes;

    if (fread(&header, sizeof header, 1, file) != 1)
        return false;
    record->type = le32toh(header.type);
    record->size = le32toh(header.size);
    record->number = (int64_t)le64toh(header.number);

    bytes = realloc(record->bytes, (size_t)record->size + 1);
    if (bytes == NULL)
        err(EXIT_FAILURE, "reading a record");
    record->bytes = bytes;
    bytes[record->size] = '\0';
    return fread(bytes, 1, record->size, file) == record->size;
}

bool
record_expect(FILE *file, enum record_type type, struct record *record)
{
    return record_read(file, record) && record->type == type;
}

void
record_clear(struct record *record)
{
    free(record->bytes);
    *record = (struct record){0};
}
