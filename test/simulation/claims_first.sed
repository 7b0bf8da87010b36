# The collector lists the claims before its candidates, not after its marks.
s/^    size_t claims = 0;/& ckpt_catalog early = {0};\
    while (ckpt_catalog_load(marks->storage->store, marks->url, \&early, marks->deadline, error) == CKPT_TIMED_OUT)\
        ckpt_catalog_clear(\&early);/
s/^classify_claims(ckpt_marks \*marks,/& ckpt_catalog *early,/
s/classify_claims(marks,/& \&early,/
s/\bcatalog\.entries/early->entries/
