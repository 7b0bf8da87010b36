/* What one run of `verify` has learnt, so that checkpoints which share state do not repeat work. */
#ifndef CLI_VERIFY_MEMO_H
#define CLI_VERIFY_MEMO_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum object_presence {
    OBJECT_UNCHECKED,
    OBJECT_FOUND,
    OBJECT_MISSING,
    OBJECT_UNSUPPORTED /* The plugin cannot open its URL, as with hdfs://. */
} object_presence;

typedef struct object_lookup {
    const char *url;
    object_presence presence;

    /* If it is found. */
    uint64_t size;
    int64_t time_ms;
    bool is_archived;
    bool is_modified; /* Since the commit of some checkpoint that references it. */
} object_lookup;

/* A digest of some bytes' place and expected checksums. */
typedef struct piece_key {
    unsigned char bytes[32];
} piece_key;

typedef struct piece_outcome {
    piece_key key;
    bool is_sound;
    bool is_missing;
    char reason[]; /* Unless it is sound. */
} piece_outcome;

/* Start from VERIFY_MEMO_EMPTY. Objects can be recalled and noted from several threads at once. */
typedef struct verify_memo {
    pthread_mutex_t lock; /* Guards `objects`. */
    void *objects;
    void *pieces;
} verify_memo;

#define VERIFY_MEMO_EMPTY                                                                          \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER                                                          \
    }

/* Fill in `object` from its URL. False if nothing is known of it. */
bool memo_recall_object(verify_memo *memo, object_lookup *object);

/* NULL if the piece has not been read. */
const piece_outcome *memo_recall_piece(const verify_memo *memo, const piece_key *key);

/* An object stays modified once it was noted so. False without memory. */
bool memo_note_object(verify_memo *memo, const object_lookup *object);

/* `reason` is NULL for a sound piece. Without memory it notes nothing, so the piece is read again.
 */
void memo_note_piece(verify_memo *memo, const piece_key *key, bool is_missing, const char *reason);

void memo_clear(verify_memo *memo);

#endif
