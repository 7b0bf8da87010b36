/* Keeps word counts in a tsearch() tree. */
#include "counts.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "record.h"

struct tally {
    int64_t count;
    char word[];
};

static int
compare_tallies(const void *left, const void *right)
{
    return strcmp(((const struct tally *)left)->word, ((const struct tally *)right)->word);
}

void
counts_add(struct counts *counts, const char *word, int64_t amount)
{
    size_t size = strlen(word) + 1;
    struct tally *fresh = calloc(1, sizeof *fresh + size);
    struct tally **stored;

    if (fresh == NULL)
        err(EXIT_FAILURE, "counting a word");
    memcpy(fresh->word, word, size);
    stored = tsearch(fresh, &counts->tree, compare_tallies);
    if (stored == NULL)
        err(EXIT_FAILURE, "counting a word");
    (*stored)->count += amount;
    if (*stored != fresh)
        free(fresh);
}

static void
write_tally(const void *node, VISIT visit, void *file)
{
    const struct tally *tally = *(struct tally *const *)node;

    /* Despite its name, "postorder" is the visit between a node's two children. */
    if (visit == postorder || visit == leaf)
        record_write(file, RECORD_COUNT, tally->count, tally->word, strlen(tally->word));
}

void
counts_write(const struct counts *counts, FILE *file)
{
    twalk_r(counts->tree, write_tally, file);
}

void
counts_clear(struct counts *counts)
{
    tdestroy(counts->tree, free);
    counts->tree = NULL;
}
