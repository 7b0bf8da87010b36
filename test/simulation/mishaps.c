#include "mishaps.h"

#include <stdio.h>
#include <string.h>

#include "actors.h"
#include "base/text.h"
#include "inspector.h"
#include "network.h"

enum { MAX_MISHAPS = 3 };

static struct mishaps {
    struct {
        char url[URL_SIZE];
        uint64_t time_us;
    } losses[MAX_MISHAPS];
    size_t loss_count;
    char foreign[MAX_MISHAPS][URL_SIZE];
    size_t foreign_count;
} mishaps;

void
mishaps_begin(void)
{
    mishaps.loss_count = mishaps.foreign_count = 0;
}

static void
join(char url[URL_SIZE], const char *prefix, const char *name)
{
    if (snprintf(url, URL_SIZE, "%s%s", prefix, name) >= URL_SIZE)
        violation("a URL in %s is too long", prefix);
}

static void
lose(const char *url)
{
    char folder[URL_SIZE] = "";
    const char *name = strrchr(url, '/') + 1;
    ckpt_op op = {.kind = CKPT_OP_DELETE, .url = folder, .names = &name, .count = 1};

    trace("%s is lost", url);
    ckpt_text_copy(mishaps.losses[mishaps.loss_count].url, URL_SIZE, url);
    mishaps.losses[mishaps.loss_count++].time_us = now_us();
    totals.losses++;
    memcpy(folder, url, (size_t)(name - url));
    store_apply(&op);
    inspector_note_change(&op);
}

static void
lose_part_of(const save *victim)
{
    char url[URL_SIZE];
    ckpt_completed *completed = NULL;
    content found = {0};

    if (ckpt->storage->resolve(inspector(), victim->prefix, NULL, &completed, NULL) == CKPT_OK &&
        read_metadata(completed, &found) == CKPT_OK) {
        if (chance(30))
            join(url, victim->prefix, "_manifest");
        else
            locate_state(url, &found.states[random_below(found.count)],
                         (ckpt_origin){.completed = completed});
        if (is_stored(url))
            lose(url);
    }
    free_content(&found);
    ckpt->completed->free(completed);
}

void
play_decay(actor *self)
{
    (void)self;
    for (int i = 0; i < MAX_MISHAPS; i++) {
        pause_for(random_below(SECOND + mix.longest_pause_us));

        const save *victim = ledger_highest_kept(random_job());
        if (victim)
            lose_part_of(victim);
    }
}

bool
has_losses(void)
{
    return mishaps.loss_count > 0;
}

uint64_t
time_of_loss(const char *url, const char *rest)
{
    for (size_t i = mishaps.loss_count; i-- > 0;) {
        const char *lost = mishaps.losses[i].url;

        if (ckpt_starts_with(lost, url) && strcmp(lost + strlen(url), rest) == 0)
            return mishaps.losses[i].time_us;
    }
    return 0;
}

void
play_stranger(actor *self)
{
    for (int i = 0; i < MAX_MISHAPS; i++) {
        char *url = mishaps.foreign[mishaps.foreign_count];
        const char *name = chance(50) ? "report.txt" : "2026/prices.txt";
        char shared[URL_SIZE];
        ckpt_body body = ckpt_body_of(name, strlen(name));
        ckpt_op op = {.kind = CKPT_OP_PUT, .url = url, .body = &body};

        if (ledger_save_count() > 0 && chance(70))
            join(url, ledger_save(ledger_save_count() - 1)->prefix, name);
        else
            join(url, job_url(shared, random_job(), "/shared/"), name);
        trace("%s writes %s", self->name, url);
        store_apply(&op);
        ckpt_op_clear(&op);
        mishaps.foreign_count++;
        totals.foreign++;
        pause_for(random_below(SECOND));
    }
}

bool
is_foreign(const char *name)
{
    return ckpt_ends_with(name, ".txt");
}

void
check_foreign_files(void)
{
    for (size_t i = 0; i < mishaps.foreign_count; i++) {
        if (!ledger_was_given_up(mishaps.foreign[i]) && !is_stored(mishaps.foreign[i]))
            violation("the foreign file %s was taken for garbage", mishaps.foreign[i]);
    }
}
