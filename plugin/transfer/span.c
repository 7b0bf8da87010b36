#include "transfer/span.h"

#include <stdlib.h>
#include <string.h>

/* On a cloud link, a request costs more time than this many unwanted bytes do. */
#define WIDEST_GAP (256 * CKPT_KIB)
#define LONGEST_SPAN (4 * CKPT_MIB)

static int
compare_sources(const void *left, const void *right)
{
    const ckpt_source *a = *(const ckpt_source *const *)left;
    const ckpt_source *b = *(const ckpt_source *const *)right;
    int order = strcmp(a->url, b->url);

    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

void
ckpt_sources_sort(const ckpt_source **sources, size_t count)
{
    qsort((void *)sources, count, sizeof(ckpt_source *), compare_sources);
}

size_t
ckpt_span_find(const ckpt_source *const *sources, size_t count, ckpt_source *span)
{
    size_t taken = 1;

    *span = (ckpt_source){sources[0]->url, sources[0]->offset, .length = sources[0]->length};
    for (; taken < count && strcmp(sources[taken]->url, span->url) == 0; taken++) {
        uint64_t start = sources[taken]->offset - span->offset;
        uint64_t end = start + sources[taken]->length;

        if (start > span->length + WIDEST_GAP || end > LONGEST_SPAN)
            break;
        span->length = ckpt_max(span->length, end);
    }
    return taken;
}
