#include "aws/profile.h"

#include "base/text.h"
#include "config/padding.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* In Python's INI files, every section of a file inherits the settings under this header. */
#define INHERITED "DEFAULT"
#define INDENTED "the line is indented, so it would continue the value above; remove the indent"

typedef struct {
    ckpt_profiles *profiles;
    ckpt_profile_line next; /* Template for the lines of the current section. */
    bool has_key;           /* Whether a deeper line continues something. */
    size_t key_index;       /* Of the last key that was not nested. */
    size_t indent;          /* Of that key. */
    ckpt_buffer command;    /* The lines of that key's value so far, if it is a command. */
} parser;

static bool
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
    return line != NULL;
}

static void
end_value(parser *state)
{
    ckpt_arena *arena = state->profiles->arena;

    if (state->has_key && state->command.length > 0)
        state->profiles->lines.items[state->key_index].value =
            ckpt_arena_copy(arena, state->command.data);
    arena->failed |= state->command.failed;
    ckpt_buffer_wipe(&state->command);
    state->has_key = false;
}

static char *
lower(char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        text[i] = ckpt_lower(text[i]);
    return text;
}

/* The section that the AWS CLI takes a header for, or "". */
static const char *
exact_section(const parser *state, const char *header)
{
    static const char *const kinds[] = {"profile", "services", "sso-session"};
    ckpt_arena *arena = state->profiles->arena;

    if (strcmp(header, INHERITED) == 0)
        return "";
    if (state->next.in_credentials_file || strcmp(header, "default") == 0)
        return ckpt_arena_format(arena, "profile %s", header);

    const char *name = header + strcspn(header, BLANKS);
    name += strspn(name, BLANKS);

    bool is_quoted = *name == '"' || *name == '\'';
    const char *end = is_quoted ? strchr(name + 1, *name) : name + strcspn(name, BLANKS "\"'");
    if (!end || end == name || end[is_quoted + strspn(end + is_quoted, BLANKS)])
        return "";
    name += is_quoted;
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        if (ckpt_starts_with(header, kinds[i]))
            return ckpt_arena_format(arena, "%s %.*s", kinds[i], (int)(end - name), name);
    }
    return "";
}

static const char *
usual_name(ckpt_arena *arena, const char *kind, const char *name)
{
    return strcmp(kind, "profile") == 0 && strcasecmp(name, "default") == 0
               ? CKPT_DEFAULT_PROFILE
               : ckpt_arena_format(arena, "%s %s", kind, name);
}

/* The section that a person would take a header for. */
static const char *
meant_section(const parser *state, char *header)
{
    header[strcspn(header, "]")] = '\0';

    char *name = ckpt_trim(header);
    size_t kind_length = strcspn(name, BLANKS);
    const char *kind = "profile";

    if (!state->next.in_credentials_file && name[kind_length]) {
        name[kind_length] = '\0';
        kind = lower(name, kind_length);
        name += kind_length + 1;
    } else if (!state->next.in_credentials_file && strcasecmp(name, "default") != 0) {
        kind = "unprefixed";
    }
    return usual_name(state->profiles->arena, kind, ckpt_unpad(name));
}

static void
take_header(parser *state, char *text, const char *fault)
{
    ckpt_arena *arena = state->profiles->arena;
    ckpt_profile_line *next = &state->next;
    char *end = strrchr(text, ']');

    end_value(state);
    if (!end) {
        end = text + strcspn(text, "#;");
        fault = "the section's name has no closing ']'";
    }
    *end = '\0';
    next->header = ckpt_arena_copy(arena, text);
    next->section = exact_section(state, text);

    /* A broken header must fail those who look for the section that it was to be. */
    const char *meant = meant_section(state, text);
    next->section = fault ? meant : next->section;
    next->misspelt = strcmp(meant, next->section) == 0
                         ? ""
                         : ckpt_arena_format(arena, "%s" CKPT_MISSPELT, meant);
    add(state, "", "", fault);
}

/* '#' or ';' starts a comment only after a blank, since secrets can contain either. */
static char *
clean_value(char *value)
{
    for (char *at = value; *at; at++) {
        if (strchr(BLANKS, at[0]) && (at[1] == '#' || at[1] == ';')) {
            *at = '\0';
            break;
        }
    }
    return ckpt_unpad(value);
}

static bool
is_command(const char *key)
{
    return strcmp(key, "credential_process") == 0;
}

/* `parent` is the key that this one is nested under, or NULL. */
static void
take_setting(parser *state, char *text, size_t indent, const char *parent)
{
    ckpt_arena *arena = state->profiles->arena;
    size_t length = strcspn(text, "=:");

    if (!text[length] || length == 0) {
        add(state, "", "", "the line is not of the form name = value");
        return;
    }
    text[length] = '\0';

    const char *key = ckpt_trim(lower(text, length));
    char *rest = text + length + 1;
    const char *value = is_command(key) ? ckpt_trim(rest) : clean_value(rest);

    if (parent) {
        add(state, ckpt_arena_format(arena, "%s.%s", parent, key), value, NULL);
        return;
    }
    end_value(state);
    state->indent = indent;
    state->key_index = state->profiles->lines.count;
    state->has_key = add(state, ckpt_arena_copy(arena, key), value,
                         state->next.header ? NULL : "the setting comes before any [section]");
    if (is_command(key))
        ckpt_buffer_add_text(&state->command, value);
}

/* An ARN or a URL has a colon too, but no blank after it. */
static bool
looks_like_setting(const char *text)
{
    const char *sign = text + strcspn(text, "=:");

    return strspn(text, KEY_LETTERS) > 0 &&
           (*sign == '=' || (*sign == ':' && strspn(sign + 1, BLANKS) > 0));
}

static bool
starts_with_secret(const char *text)
{
    static const char *const keys[] = {"aws_secret_access_key", "aws_session_token",
                                       "aws_security_token"};

    for (size_t i = 0; i < CKPT_COUNT(keys); i++) {
        if (strncasecmp(text, keys[i], strlen(keys[i])) == 0)
            return true;
    }
    return false;
}

/*
 * The AWS CLI adds a deeper line to the value above, whatever the line looks like. Where it looks
 * like a setting or a header, either reading may choose an identity that was not meant.
 */
static void
take_deeper_line(parser *state, char *text)
{
    ckpt_profile_line *above = &state->profiles->lines.items[state->key_index];
    bool is_part_of_keys =
        strcmp(above->key, "aws_access_key_id") == 0 || starts_with_secret(above->key);

    if (*text == '[') {
        add(state, "", "", INDENTED);
        take_header(state, text + 1, INDENTED);
    } else if (is_command(above->key)) {
        ckpt_buffer_printf(&state->command, "\n%s", text);
    } else if (is_part_of_keys && starts_with_secret(text)) {
        /* Joined to the line above, it could sign nothing, so it has only one reading. */
        take_setting(state, text, state->indent, NULL);
    } else if (!looks_like_setting(text)) {
        above->runs_on_to = above->runs_on_to ? above->runs_on_to : state->next.line;
    } else if (*above->value) {
        add(state, "", "", INDENTED);
    } else {
        take_setting(state, text, state->indent, above->key);
    }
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

static void
take_line(parser *state, char *start)
{
    start += ckpt_starts_with(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    char *text = ckpt_trim(start);
    size_t indent = 0;

    /* Count characters, not bytes: a no-break space is as deep as a space. */
    for (; start < text; start++)
        indent += (*start & 0xc0) != 0x80;
    if (!*text || *text == '#' || *text == ';')
        return;
    if (state->has_key && indent > state->indent)
        take_deeper_line(state, text);
    else if (*text == '[')
        take_header(state, text + 1, NULL);
    else if (text[strcspn(text, "]=:")] == ']')
        take_header(state, text, "the section's name has no opening '['");
    else
        take_setting(state, text, indent, NULL);
}

void
ckpt_profiles_parse(ckpt_profiles *profiles, char *text, size_t length, const char *file,
                    bool is_credentials_file)
{
    parser state = {profiles, .next = {.section = "",
                                       .misspelt = "",
                                       .file = file,
                                       .line = 1,
                                       .in_credentials_file = is_credentials_file}};

    if (length > CKPT_LARGEST_PROFILES || strlen(text) < length) {
        add(&state, "", "",
            length > CKPT_LARGEST_PROFILES ? "the file is over 4 MiB long"
                                           : "the file has a zero byte; save it as UTF-8 text");
        return;
    }
    for (; text; state.next.line++)
        take_line(&state, cut_line(&text));
    end_value(&state);
}

/* Of two spellings, such as [default] and [profile default], the later displaces the earlier. */
static const char *
header_of(const ckpt_profiles *profiles, bool is_credentials_file, const char *section)
{
    for (size_t i = profiles->lines.count; i-- > 0;) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        if (line->in_credentials_file == is_credentials_file &&
            (strcmp(line->section, section) == 0 || strcmp(line->misspelt, section) == 0))
            return line->header;
    }
    return NULL;
}

static bool
is_under(const ckpt_profile_line *line, const char *header)
{
    return line->header && strcmp(line->header, header) == 0;
}

const ckpt_profile_line *
ckpt_profiles_find_in(const ckpt_profiles *profiles, bool is_credentials_file, const char *section,
                      const char *key)
{
    const char *header = header_of(profiles, is_credentials_file, section);
    const ckpt_profile_line *inherited = NULL;

    for (size_t i = profiles->lines.count; header && i-- > 0;) {
        const ckpt_profile_line *line = &profiles->lines.items[i];

        if (line->in_credentials_file != is_credentials_file || strcmp(line->key, key) != 0)
            continue;
        if (is_under(line, header))
            return line;
        if (!inherited && is_under(line, INHERITED))
            inherited = line;
    }
    return inherited;
}

const ckpt_profile_line *
ckpt_profiles_find(const ckpt_profiles *profiles, const char *section, const char *key)
{
    const ckpt_profile_line *line = ckpt_profiles_find_in(profiles, true, section, key);

    return line ? line : ckpt_profiles_find_in(profiles, false, section, key);
}

bool
ckpt_profiles_have(const ckpt_profiles *profiles, const char *section)
{
    return header_of(profiles, true, section) || header_of(profiles, false, section);
}

const char *
ckpt_profiles_section(ckpt_profiles *profiles, const char *kind, const char *name)
{
    const char *exact = ckpt_arena_format(profiles->arena, "%s %s", kind, name);
    const char *usual = usual_name(profiles->arena, kind, name);
    const char *misspelt = ckpt_arena_format(profiles->arena, "%s" CKPT_MISSPELT, usual);

    if (ckpt_profiles_have(profiles, exact))
        return exact;
    return !ckpt_profiles_have(profiles, usual) && ckpt_profiles_have(profiles, misspelt) ? misspelt
                                                                                          : usual;
}

ckpt_status
ckpt_profiles_check(const ckpt_profiles *profiles, const char *section, ckpt_error **error)
{
    const char *headers[] = {section ? header_of(profiles, false, section) : NULL,
                             section ? header_of(profiles, true, section) : NULL};

    for (size_t i = 0; i < profiles->lines.count; i++) {
        const ckpt_profile_line *line = &profiles->lines.items[i];
        const char *header = headers[line->in_credentials_file];
        bool applies = header ? is_under(line, header) || is_under(line, INHERITED)
                              : !line->header && !headers[!line->in_credentials_file];

        /* Do not quote the line: it may be a secret whose "name =" is missing. */
        if (line->fault && applies)
            return ckpt_fail(error, CKPT_INVALID, "%s, line %u: %s", line->file, line->line,
                             line->fault);
    }
    return CKPT_OK;
}

ckpt_status
ckpt_profile_check_value(const ckpt_profile_line *line, ckpt_error **error)
{
    return line && line->runs_on_to
               ? ckpt_fail(error, CKPT_INVALID,
                           "%s, line %u: %s cannot run on over several lines; join them",
                           line->file, line->runs_on_to, line->key)
               : CKPT_OK;
}

void
ckpt_profiles_clear(ckpt_profiles *profiles)
{
    free(profiles->lines.items);
    *profiles = (ckpt_profiles){0};
}
