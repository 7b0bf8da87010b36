#include "checkpoint/collect/entropy.h"

#include "base/text.h"
#include "checkpoint/format/layout.h"

#include <string.h>

/* The segment's length, or 0 unless it is all letters and digits, as Flink's entropy is. */
static size_t
random_length(const char *segment)
{
    size_t length =
        strspn(segment, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");

    return length == strcspn(segment, "/") ? length : 0;
}

bool
ckpt_may_be_entropy(const char *segment)
{
    return random_length(segment) > 0;
}

static bool
is_state_of_job(const char *rest)
{
    return ckpt_starts_with(rest, "/" CKPT_SHARED "/") ||
           ckpt_starts_with(rest, "/" CKPT_TASK_OWNED "/") ||
           ckpt_starts_with(rest, "/" CKPT_CHECKPOINT_PREFIX);
}

void
ckpt_entropy_learn(ckpt_entropy *entropy, const char *job, const char *url)
{
    const char *home = ckpt_url_place(job);
    const char *place = ckpt_url_place(url);
    size_t home_length = strlen(home);

    if (entropy->is_certain || !ckpt_url_same_backend(job, url))
        return;
    for (size_t at = 0; at <= home_length && (at == 0 || place[at - 1] == home[at - 1]); at++) {
        size_t length = place[at] == '/' ? random_length(place + at + 1) : 0;
        if (length == 0 || length >= sizeof entropy->sample)
            continue;

        const char *segment = place + at + 1;
        if (!ckpt_starts_with(segment + length, home + at) ||
            !is_state_of_job(segment + length + home_length - at))
            continue;
        if (entropy->at == at && strlen(entropy->sample) == length) {
            entropy->is_certain = memcmp(entropy->sample, segment, length) != 0;
        } else {
            entropy->at = at;
            ckpt_text_copy(entropy->sample, length + 1, segment);
        }
        return;
    }
}

bool
ckpt_entropy_explains(const ckpt_entropy *entropy, const char *place, size_t at)
{
    return entropy->is_certain && entropy->at == at &&
           random_length(place + at + 1) == strlen(entropy->sample);
}
