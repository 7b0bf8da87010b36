/*
 * Parses the checkpoint's properties, one object in Java's serialization format. They name no file,
 * but parsing them detects a truncated `_metadata` and tells a savepoint from a checkpoint.
 */
#include "input.h"

#include <stdlib.h>
#include <string.h>

enum {
    NULL_VALUE = 0x70,
    BACK_REFERENCE = 0x71,
    CLASS = 0x72,
    OBJECT = 0x73,
    STRING = 0x74,
    END_OF_ANNOTATIONS = 0x78,
    ENUM = 0x7e,
    FIRST_HANDLE = 0x7e0000,

    /* Flink writes only a few dozen values and fields. */
    MAX_VALUES = 256,
    MAX_FIELDS = 64,
};

typedef struct value {
    uint8_t code;
    flink_string text; /* A string, or a class's name. */
    const struct value *superclass;
    char field_types[MAX_FIELDS];
    size_t field_count;
} value;

typedef struct walk {
    flink_input *in;
    value values[MAX_VALUES];
    size_t count;
    flink_kind kind;
    bool is_native;
} walk;

// NOLINTBEGIN(misc-no-recursion): flink_descend() bounds it.
static const value *read_value(walk *state);

static bool
ends_with(flink_string text, const char *suffix)
{
    size_t size = strlen(suffix);

    return text.size >= size && memcmp(text.bytes + text.size - size, suffix, size) == 0;
}

/* If the table is full, it fails and reuses the last entry, so callers need no NULL check. */
static value *
add_value(walk *state, uint8_t code)
{
    if (state->count == MAX_VALUES)
        flink_fail(state->in, FLINK_UNSUPPORTED, "its properties have over %d values", MAX_VALUES);
    else
        state->count++;
    state->values[state->count - 1] = (value){.code = code};
    return &state->values[state->count - 1];
}

static const value *
read_kind_of_value(walk *state, uint8_t code, bool may_be_null)
{
    size_t at = state->in->at;
    const value *found = read_value(state);

    if (found == NULL ? !may_be_null : found->code != code)
        flink_fail(state->in, FLINK_DAMAGED, "its properties are malformed at byte %zu", at);
    return state->in->status == FLINK_OK ? found : NULL;
}

static const value *
read_class(walk *state)
{
    flink_input *in = state->in;
    value *class = add_value(state, CLASS);

    class->text = flink_str(in);
    flink_skip(in, sizeof(int64_t) + 1);

    size_t left = flink_u16(in);
    if (left > MAX_FIELDS)
        flink_fail(in, FLINK_UNSUPPORTED, "its properties have over %d fields", MAX_FIELDS);
    while (flink_more(in, &left)) {
        char type = class->field_types[class->field_count++] = (char)flink_u8(in);

        flink_str(in);
        if (type == 'L' || type == '[')
            read_kind_of_value(state, STRING, false);
    }

    uint8_t code = flink_u8(in);
    if (code != END_OF_ANNOTATIONS)
        flink_refuse_tag(in, "the end of a Java class", code);
    class->superclass = read_kind_of_value(state, CLASS, true);
    return class;
}

static void
read_fields(walk *state, const value *class)
{
    static const char types[] = "BZCSIFJD";
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 8, 8};

    if (flink_descend(state->in) && class->superclass != NULL)
        read_fields(state, class->superclass);
    for (size_t i = 0; state->in->status == FLINK_OK && i < class->field_count; i++) {
        const char *primitive = memchr(types, class->field_types[i], sizeof sizes);

        if (primitive != NULL)
            flink_skip(state->in, sizes[primitive - types]);
        else
            read_value(state);
    }
    flink_ascend(state->in);
}

static const value *
read_instance(walk *state, uint8_t code)
{
    const value *class = read_kind_of_value(state, CLASS, false);
    const value *made = add_value(state, code);

    if (class == NULL || state->in->status != FLINK_OK)
        return NULL;
    if (code == ENUM) {
        const value *constant = read_kind_of_value(state, STRING, false);

        if (constant != NULL && ends_with(class->text, ".SavepointFormatType"))
            state->is_native = ends_with(constant->text, "NATIVE");
        return made;
    }
    read_fields(state, class);
    if (ends_with(class->text, ".SavepointType"))
        state->kind = state->is_native ? FLINK_NATIVE_SAVEPOINT : FLINK_CANONICAL_SAVEPOINT;
    else if (ends_with(class->text, ".CheckpointType"))
        state->kind = FLINK_CHECKPOINT;
    return made;
}

static const value *
read_back_reference(walk *state)
{
    uint32_t index = (uint32_t)flink_i32(state->in) - FIRST_HANDLE;

    if (index < state->count)
        return &state->values[index];
    flink_fail(state->in, FLINK_DAMAGED, "its properties refer to a value that they do not have");
    return NULL;
}

static const value *
read_value(walk *state)
{
    uint8_t code = flink_u8(state->in);
    const value *found = NULL;

    if (!flink_descend(state->in) || code == NULL_VALUE) {
        found = NULL;
    } else if (code == BACK_REFERENCE) {
        found = read_back_reference(state);
    } else if (code == CLASS) {
        found = read_class(state);
    } else if (code == OBJECT || code == ENUM) {
        found = read_instance(state, code);
    } else if (code == STRING) {
        value *string = add_value(state, STRING);

        string->text = flink_str(state->in);
        found = string;
    } else {
        flink_refuse_tag(state->in, "a Java value", code);
    }
    flink_ascend(state->in);
    return found;
}
// NOLINTEND(misc-no-recursion)

flink_kind
flink_read_properties(flink_input *in)
{
    static const uint8_t header[] = {0xac, 0xed, 0x00, 0x05};
    const uint8_t *found = flink_skip(in, sizeof header);
    walk *state = calloc(1, sizeof *state);
    flink_kind kind = FLINK_KIND_UNKNOWN;

    if (found != NULL && memcmp(found, header, sizeof header) != 0)
        flink_fail(in, FLINK_DAMAGED, "its properties do not start at byte %zu",
                   in->at - sizeof header);
    if (state == NULL) {
        flink_fail(in, FLINK_NO_MEMORY, "out of memory");
    } else {
        state->in = in;
        read_kind_of_value(state, OBJECT, true);
        kind = state->kind;
    }
    free(state);
    return kind;
}
