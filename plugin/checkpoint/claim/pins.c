#include "checkpoint/claim/pins.h"

#include <string.h>

ckpt_status
ckpt_pins_add(ckpt_pins *pins, const ckpt_manifest *base, ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    for (size_t i = 0; status == CKPT_OK && i < base->references.count;
         i = ckpt_manifest_next_object(base, i)) {
        const ckpt_extent *extent = &base->references.items[i].handle->extent;

        if (extent->scope == CKPT_SCOPE_SHARED)
            status = ckpt_index_put_key(&pins->names, extent->name, error);
    }
    return status;
}

void
ckpt_pins_publish(ckpt_storage *storage, const ckpt_lease *lease, ckpt_pins *pins)
{
    if (!lease)
        return;
    pthread_mutex_lock(&storage->mutex);
    pins->token = ckpt_lease_claim(lease)->token;
    pins->next = storage->pins;
    storage->pins = pins;
    pthread_mutex_unlock(&storage->mutex);
}

void
ckpt_pins_clear(ckpt_storage *storage, ckpt_pins *pins)
{
    if (pins->token) {
        ckpt_pins **link = &storage->pins;

        pthread_mutex_lock(&storage->mutex);
        while (*link != pins)
            link = &(*link)->next;
        *link = pins->next;
        pthread_mutex_unlock(&storage->mutex);
    }
    ckpt_index_clear(&pins->names, false);
}

ckpt_status
ckpt_pins_inherit(ckpt_storage *storage, int64_t id, const ckpt_manifest *manifest,
                  ckpt_error **error)
{
    ckpt_status status = CKPT_OK;

    pthread_mutex_lock(&storage->mutex);
    for (ckpt_pins *pins = storage->pins; status == CKPT_OK && pins; pins = pins->next) {
        if (id < pins->inherits_below)
            status = ckpt_pins_add(pins, manifest, error);
    }
    pthread_mutex_unlock(&storage->mutex);
    return status;
}

/* Call it with the mutex held. */
static ckpt_pins *
find(const ckpt_storage *storage, const ckpt_claim *claim)
{
    ckpt_pins *pins = storage->pins;

    while (pins && strcmp(pins->token, claim->token) != 0)
        pins = pins->next;
    return pins;
}

bool
ckpt_pins_are_known(ckpt_storage *storage, const ckpt_claim *claim)
{
    pthread_mutex_lock(&storage->mutex);
    bool are_known = find(storage, claim) != NULL;
    pthread_mutex_unlock(&storage->mutex);
    return are_known;
}

bool
ckpt_pins_have(ckpt_storage *storage, const ckpt_claim *claim, const char *name)
{
    pthread_mutex_lock(&storage->mutex);
    ckpt_pins *pins = find(storage, claim);
    bool have = pins && ckpt_index_get(&pins->names, name);
    pthread_mutex_unlock(&storage->mutex);
    return have;
}
