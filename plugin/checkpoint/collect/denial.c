#include "checkpoint/collect/denial.h"

static ckpt_status
visit_as_damaged(const ckpt_catalog_entry *entry, ckpt_catalog_fn visit, void *context,
                 ckpt_error **error)
{
    ckpt_stored stored = {.folder = entry->folder,
                          .has_metadata = entry->has_metadata,
                          .complete = entry->has_metadata};

    ckpt_error_copy(*error, &stored.damage);
    ckpt_error_clear(error);

    ckpt_status status = visit(context, entry, &stored, &(bool){false}, error);
    ckpt_error_free(stored.damage);
    return status;
}

ckpt_status
ckpt_visit_despite_denial(const ckpt_catalog *catalog, ckpt_visit_all_fn visit_all,
                          ckpt_catalog_fn visit_denied, void *context, ckpt_error **error)
{
    size_t count = catalog->entries.count;
    ckpt_status status = CKPT_OK;

    /* The span halves after a refusal, and doubles after a success. */
    for (size_t first = 0, span = count; status == CKPT_OK && first < count;) {
        ckpt_catalog part = *catalog;

        part.entries.items += first;
        part.entries.count = span = ckpt_min(span, count - first);
        status = visit_all(context, &part, error);
        if (status != CKPT_DENIED) {
            first += span;
            span *= 2;
        } else if (span == 1) {
            status =
                visit_as_damaged(&catalog->entries.items[first++], visit_denied, context, error);
        } else {
            ckpt_error_clear(error);
            status = CKPT_OK;
            span /= 2;
        }
    }
    return status;
}
