/* The input is an AWS config or credentials file. A byte-order mark and CRLF must change nothing.
 */
#include "support/fuzz.h"

#include "aws/profile.h"

static void
require_sound(const ckpt_profiles *profiles)
{
    for (size_t i = 0; i < profiles->lines.count; i++) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        REQUIRE(line->line >= (i ? line[-1].line : 1));
        REQUIRE(!strchr(line->value, '\r') && !strpbrk(line->key, "\r\n"));
        REQUIRE(!strchr(line->value, '\n') || strcmp(line->key, "credential_process") == 0);
        REQUIRE(!line->runs_on_to || line->runs_on_to > line->line);
    }
    if (profiles->lines.count == 0)
        return;

    const ckpt_profile_line *last = &profiles->lines.items[profiles->lines.count - 1];
    const char *section = *last->section ? last->section : last->header ? last->misspelt : NULL;
    ckpt_error *error = NULL;
    bool sound = fuzz_succeeded(ckpt_profiles_check(profiles, section, &error), &error);

    REQUIRE(!last->fault || !sound);
    REQUIRE(!section || ckpt_profiles_find(profiles, section, last->key) == last);
}

static void
require_same(const ckpt_profiles *a, const ckpt_profiles *b)
{
    REQUIRE(a->lines.count == b->lines.count);
    for (size_t i = 0; i < a->lines.count; i++) {
        const ckpt_profile_line *x = &a->lines.items[i], *y = &b->lines.items[i];

        REQUIRE(strcmp(x->section, y->section) == 0 && strcmp(x->key, y->key) == 0);
        REQUIRE(strcmp(x->value, y->value) == 0 && x->fault == y->fault && x->line == y->line);
        REQUIRE(strcmp(x->misspelt, y->misspelt) == 0 && x->runs_on_to == y->runs_on_to);
    }
}

static ckpt_buffer
as_on_windows(const uint8_t *data, size_t size)
{
    ckpt_buffer text = {0};

    ckpt_buffer_add_text(&text, size > 0 && data[0] == 0xef ? "" : "\xef\xbb\xbf");
    for (size_t i = 0; i < size; i++) {
        if (data[i] == '\n' && (i == 0 || data[i - 1] != '\r'))
            ckpt_buffer_add_text(&text, "\r");
        ckpt_buffer_add(&text, data + i, 1);
    }
    return text;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int is_credentials_file = 0; is_credentials_file <= 1; is_credentials_file++) {
        ckpt_arena arena = {0};
        ckpt_buffer texts[] = {fuzz_copy(data, size), as_on_windows(data, size)};
        ckpt_profiles read[] = {{.arena = &arena}, {.arena = &arena}};

        for (int i = 0; i < 2; i++)
            ckpt_profiles_parse(&read[i], texts[i].data, texts[i].length, "file",
                                is_credentials_file);
        require_sound(&read[0]);
        require_same(&read[0], &read[1]);
        for (int i = 0; i < 2; i++) {
            ckpt_profiles_clear(&read[i]);
            ckpt_buffer_free(&texts[i]);
        }
        ckpt_arena_clear(&arena);
    }
    return 0;
}
