/* The characters that end a word. Counts add up only if every run of a job splits words alike. */
#ifndef WORDCOUNT_SEPARATORS_H
#define WORDCOUNT_SEPARATORS_H

#include <ckpt/plugin.h>

/* At the job's first start, store white space and `extra` as the separators. Give the stored ones,
 * which the caller frees. Exits on failure. */
char *separators_agree(ckpt_storage *storage, const char *extra);

#endif
