/* The SHA-256 that a completed checkpoint gives for its metadata. */
#include "conformance.h"

/* From FIPS 180-2, appendix B. */
#define SHA256_OF_ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

static ckpt_completed *
commit_abc(fixture *f, ckpt_storage *storage)
{
    ckpt_metadata *metadata = open_metadata(f, claim(f, storage, 1));

    append_metadata(metadata, copy_bytes(f, "abc", 3));
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, NULL, 0);
    return finalize(f, metadata);
}

static void
it_is_the_same_when_committed_resolved_and_copied(fixture *f)
{
    assert_true(CKPT_HAS(ckpt_completed_api, ckpt->completed, metadata_sha256) &&
                ckpt->completed->version >= 2);

    ckpt_completed *committed = commit_abc(f, f->storage);
    ckpt_completed *resolved = resolve(f, pointer_of(committed));
    ckpt_completed *copy = NULL;

    SUCCEEDS(ckpt->completed->copy, resolved, url_of(f, "other"), 0, NULL, &copy);
    own(f, copy);
    assert_string_equal(ckpt->completed->metadata_sha256(committed), SHA256_OF_ABC);
    assert_string_equal(ckpt->completed->metadata_sha256(resolved), SHA256_OF_ABC);
    assert_string_equal(ckpt->completed->metadata_sha256(copy), SHA256_OF_ABC);
}

static void
there_is_none_without_a_stored_manifest(fixture *f)
{
    put_object(f, "foreign/chk-1/_metadata", copy_bytes(f, "abc", 3));
    assert_null(ckpt->completed->metadata_sha256(resolve(f, url_of(f, "foreign/chk-1"))));
    assert_null(ckpt->completed->metadata_sha256(commit_abc(f, open_job_at(f, NULL, NULL))));
}

const test_case digests_tests[] = {
    ON_ALL_STORES(it_is_the_same_when_committed_resolved_and_copied),
    ON_ALL_STORES(there_is_none_without_a_stored_manifest),
    END_OF_TESTS,
};
