#include "config/padding.h"

#include "base/text.h"

#include <string.h>

char *
ckpt_trim(char *text)
{
    /* Web pages and word processors supply the no-break, thin and zero-width spaces and the
     * direction marks. Editors supply the byte order mark. */
    static const char *const blanks[] = {
        " ",      "\t",     "\r",     "\n",     "\v",     "\f",     "\u00a0", "\u2009",
        "\u200b", "\u200e", "\u200f", "\u202f", "\u2060", "\u3000", "\ufeff",
    };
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

char *
ckpt_unpad(char *text)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

    text = ckpt_trim(text);
    for (size_t i = 0; i < CKPT_COUNT(quotes); i++) {
        size_t length = strlen(quotes[i][0]);
        char *end =
            ckpt_starts_with(text, quotes[i][0]) ? strstr(text + length, quotes[i][1]) : NULL;

        if (end && !end[length]) {
            *end = '\0';
            return text + length;
        }
    }
    return text;
}
