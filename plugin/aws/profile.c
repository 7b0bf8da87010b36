#include "aws/profile.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The section of lines that are in no section, or under a header that failed to parse. */
static const char NO_SECTION[] = "";

enum { BARE_DEFAULT, CONFIG_FILE, CREDENTIALS_FILE };

typedef struct {
    ckpt_profiles *profiles;
    bool is_credentials_file;
    ckpt_profile_line next; /* Template for the lines of the current section. */
    const char *parent;     /* The last key, if it had no value: indented keys nest under it. */
    size_t indent;          /* Of the last key that was not nested. */
    bool has_key;
} parser;

static void
add(parser *state, const char *key, const char *value, const char *fault)
{
    ckpt_arena *arena = state->profiles->arena;
    ckpt_profile_line *line = ckpt_array_push(&state->profiles->lines);

    arena->failed |= !line;
    if (line) {
        *line = state->next;
        line->key = key;
        line->value = ckpt_arena_copy(arena, value);
        line->fault = fault;
    }
}

/* Also trims no-break spaces (pasted from web pages) and byte order marks (from joined files). */
static char *
trim(char *text)
{
    static const char *const blanks[] = {" ", "\t", NO_BREAK_SPACE, BYTE_ORDER_MARK};
    char *end = text + strlen(text);

    for (ptrdiff_t before = -1; end - text != before;) {
        before = end - text;
        for (size_t i = 0; i < CKPT_COUNT(blanks); i++) {
            size_t length = strlen(blanks[i]);

            if (ckpt_starts_with(text, blanks[i]))
                text += length;
            if ((size_t)(end - text) >= length && strcmp(end - length, blanks[i]) == 0)
                *(end -= length) = '\0';
        }
    }
    return text;
}

static char *
unquote(char *text)
{
    size_t length = strlen(text);

    if (length < 2 || !strchr("\"'", *text) || strchr(text + 1, *text) != text + length - 1)
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static char *
lower(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = ckpt_lower(text[i]);
    return text;
}

const char *
ckpt_profiles_section(ckpt_profiles *profiles, const char *kind, const char *name)
{
    bool is_default = strcmp(kind, "profile") == 0 && strcasecmp(name, "default") == 0;

    return ckpt_arena_format(profiles->arena, "%s %s", kind, is_default ? "default" : name);
}

static void
take_header(parser *state, char *text)
{
    char *end = strchr(text, ']');
    char *name = trim(end ? (*end = '\0', text) : text);
    size_t kind_length = strcspn(name, BLANKS);
    const char *kind = "profile";

    state->next.rank = state->is_credentials_file ? CREDENTIALS_FILE : CONFIG_FILE;
    if (!state->is_credentials_file && name[kind_length]) {
        name[kind_length] = '\0';
        kind = lower(name, kind_length);
        name = trim(name + kind_length + 1);
    } else if (!state->is_credentials_file) {
        kind = strcasecmp(name, "default") == 0 ? kind : "unprefixed";
        state->next.rank = BARE_DEFAULT;
    }
    state->next.section = ckpt_profiles_section(state->profiles, kind, unquote(name));
    state->has_key = false;
    add(state, "", "", end ? NULL : "the section's name has no closing ']'");
}

/* '#' or ';' starts a comment only after a blank, since secrets can contain either. */
static char *
clean_value(char *value, const char *key)
{
    for (char *at = value; *at; at++) {
        if (strchr(BLANKS, at[0]) && (at[1] == '#' || at[1] == ';')) {
            *at = '\0';
            break;
        }
    }
    return strcmp(key, "credential_process") == 0 ? trim(value) : unquote(trim(value));
}

static void
take_property(parser *state, char *text, size_t indent)
{
    ckpt_arena *arena = state->profiles->arena;
    size_t length = strcspn(text, "=:");
    bool deeper = state->has_key && indent > state->indent;

    if (!text[length] || length == 0) {
        add(state, "", "",
            deeper ? "a value that runs on over several lines is not supported"
                   : "the line is not of the form name = value");
        return;
    }
    text[length] = '\0';

    const char *key = trim(lower(text, length));
    const char *value = clean_value(text + length + 1, key);

    if (deeper && state->parent) {
        add(state, ckpt_arena_format(arena, "%s.%s", state->parent, key), value, NULL);
        return;
    }
    key = ckpt_arena_copy(arena, key);
    state->parent = *value ? NULL : key;
    state->indent = indent;
    state->has_key = true;
    add(state, key, value,
        state->next.section == NO_SECTION ? "the setting comes before any [section]" : NULL);
}

/* A line ends with LF, CR or both. */
static char *
cut_line(char **text)
{
    char *line = *text;
    char *end = line + strcspn(line, "\r\n");

    *text = *end ? end + 1 + ckpt_starts_with(end, "\r\n") : NULL;
    *end = '\0';
    return line;
}

void
ckpt_profiles_parse(ckpt_profiles *profiles, char *text, size_t length, const char *file,
                    bool is_credentials_file)
{
    parser state = {profiles, is_credentials_file, .next = {NO_SECTION, .file = file, .line = 1}};

    if (length > CKPT_LARGEST_PROFILES || strlen(text) < length) {
        add(&state, "", "",
            length > CKPT_LARGEST_PROFILES ? "the file is over 4 MiB long"
                                           : "the file has a zero byte; save it as UTF-8 text");
        return;
    }
    for (; text; state.next.line++) {
        char *start = cut_line(&text);

        start += ckpt_starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

        char *line = trim(start);
        size_t indent = (size_t)(line - start);

        if (*line == '[')
            take_header(&state, line + 1);
        else if (*line && *line != '#' && *line != ';')
            take_property(&state, line, indent);
    }
}

/* If "[profile default]" exists, the config file's "[default]" is ignored entirely. */
static unsigned
lowest_rank(const ckpt_profiles *profiles, const char *section)
{
    for (size_t i = 0; i < profiles->lines.count; i++) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        if (line->rank == CONFIG_FILE && strcmp(line->section, section) == 0)
            return CONFIG_FILE;
    }
    return BARE_DEFAULT;
}

const ckpt_profile_line *
ckpt_profiles_find(const ckpt_profiles *profiles, const char *section, const char *key)
{
    const ckpt_profile_line *best = NULL;
    unsigned rank = lowest_rank(profiles, section);

    for (size_t i = 0; i < profiles->lines.count; i++) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        if (line->rank >= rank && strcmp(line->key, key) == 0 &&
            strcmp(line->section, section) == 0) {
            best = line;
            rank = line->rank;
        }
    }
    return best && (*best->value || !*key) ? best : NULL;
}

bool
ckpt_profiles_have(const ckpt_profiles *profiles, const char *section)
{
    return ckpt_profiles_find(profiles, section, "") != NULL;
}

ckpt_status
ckpt_profiles_check(const ckpt_profiles *profiles, const char *section, ckpt_error **error)
{
    const char *suspect = section && ckpt_profiles_have(profiles, section) ? section : NO_SECTION;

    /* Do not quote the line: it may be a secret whose "name =" is missing. */
    for (size_t i = 0; i < profiles->lines.count; i++) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        if (line->fault && strcmp(line->section, suspect) == 0)
            return ckpt_fail(error, CKPT_INVALID, "%s, line %u: %s", line->file, line->line,
                             line->fault);
    }
    return CKPT_OK;
}

void
ckpt_profiles_clear(ckpt_profiles *profiles)
{
    free(profiles->lines.items);
    *profiles = (ckpt_profiles){0};
}
