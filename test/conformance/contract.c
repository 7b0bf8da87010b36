/* The rules at the top of plugin.h: tables, errors, ownership and growth. */
#include "conformance.h"

#include <string.h>

static void
tables_hold_all_of_version_1(fixture *f)
{
    (void)f;
    assert_true(CKPT_HAS(ckpt_plugin, ckpt, version));
    assert_true(ckpt->size >= sizeof *ckpt && ckpt->version >= 1);
    assert_true(strspn(ckpt->release, "0123456789.") >= strlen("0.0.0"));
    assert_true(CKPT_HAS(ckpt_error_api, ckpt->error, free) && ckpt->error->version >= 1);
    assert_true(CKPT_HAS(ckpt_cancel_api, ckpt->cancel, free) && ckpt->cancel->version >= 1);
    assert_true(CKPT_HAS(ckpt_storage_api, ckpt->storage, counters) && ckpt->storage->version >= 1);
    assert_true(CKPT_HAS(ckpt_location_api, ckpt->location, free) && ckpt->location->version >= 1);
    assert_true(CKPT_HAS(ckpt_stream_api, ckpt->stream, close) && ckpt->stream->version >= 1);
    assert_true(CKPT_HAS(ckpt_metadata_api, ckpt->metadata, close) && ckpt->metadata->version >= 1);
    assert_true(CKPT_HAS(ckpt_completed_api, ckpt->completed, free) &&
                ckpt->completed->version >= 1);
    assert_true(CKPT_HAS(ckpt_handle_api, ckpt->handle, free) && ckpt->handle->version >= 1);
    assert_true(CKPT_HAS(ckpt_reader_api, ckpt->reader, close) && ckpt->reader->version >= 1);
}

static void
each_status_has_its_own_lower_case_name(fixture *f)
{
    (void)f;
    assert_string_equal(ckpt->error->status_name(CKPT_NOT_FOUND), "not_found");
    for (ckpt_status status = CKPT_OK; status <= CKPT_TOO_LARGE; status++) {
        const char *name = ckpt->error->status_name(status);

        assert_int_equal(strspn(name, "abcdefghijklmnopqrstuvwxyz_"), strlen(name));
        for (ckpt_status other = -1; other < status; other++)
            assert_string_not_equal(name, ckpt->error->status_name(other));
    }
}

static void
error_is_optional_and_untouched_by_success(fixture *f)
{
    ckpt_error *error = UNSET;
    ckpt_completed *completed = NULL;

    assert_int_equal(ckpt->storage->initialize(f->storage, NULL, &error), CKPT_OK);
    assert_ptr_equal(error, UNSET);
    assert_int_equal(ckpt->storage->latest(f->storage, NULL, NULL, &completed, NULL),
                     CKPT_NOT_FOUND);
}

static void
releasing_null_does_nothing(fixture *f)
{
    ckpt->error->free(NULL);
    ckpt->cancel->free(NULL);
    ckpt->storage->close(NULL);
    ckpt->location->free(NULL);
    ckpt->stream->close(NULL);
    ckpt->metadata->close(NULL);
    ckpt->completed->free(NULL);
    ckpt->handle->free(NULL);
    ckpt->reader->close(NULL);
    SUCCEEDS(ckpt->storage->initialize, f->storage, NULL);
}

static void
missing_arguments_are_invalid(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_storage *storage = UNSET;
    ckpt_completed *completed = UNSET;
    ckpt_stream *stream = UNSET;

    FAILS(CKPT_INVALID, ckpt->storage->open, NULL, &storage);
    FAILS(CKPT_INVALID, ckpt->storage->initialize, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->storage->checkpoint_location, f->storage, 2, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->storage->resolve, f->storage, NULL, NULL, &completed);
    FAILS(CKPT_INVALID, ckpt->storage->list, f->storage, NULL, NULL, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->storage->dispose, f->storage, NULL, NULL, NULL);
    FAILS(CKPT_INVALID, ckpt->location->state_stream, NULL, 0, &stream);
    FAILS(CKPT_INVALID, ckpt->stream->write, open_stream(f, location, 0), NULL, 1, NULL);
    FAILS(CKPT_INVALID, ckpt->metadata->declare, open_metadata(f, location), NULL, NULL, 1);
    assert_null(storage);
    assert_null(completed);
    assert_null(stream);
}

static void
inputs_are_only_borrowed(fixture *f)
{
    char *url = text(f, "%s", f->root);
    char *job = text(f, "borrowed");
    ckpt_config config = job_config(f, job, NULL);

    config.checkpoint_url = url;
    ckpt_storage *storage = open_storage(f, config);
    memset(url, 'x', strlen(url));
    memset(job, 'x', strlen(job));
    SUCCEEDS(ckpt->storage->initialize, storage, NULL);

    ckpt_location *location = claim(f, storage, 1);
    ckpt_stream *stream = open_stream(f, location, 0);
    bytes buffer = pattern(f, 1, PART_SIZE + MIB);
    append(stream, buffer);
    memset(buffer.data, 0, buffer.size);
    commit(f, location, NULL, finish(f, stream, 0));

    assert_restores(f, resolve(f, url_of(f, "borrowed/chk-1")), pattern(f, 1, buffer.size));
}

static void
objects_outlive_the_ones_that_made_them(fixture *f)
{
    bytes state = pattern(f, 1, PART_SIZE + 1);
    ckpt_storage *storage = open_job(f, "job", NULL);
    ckpt_location *location = claim(f, storage, 1);
    release(f, storage);

    ckpt_stream *stream = open_stream(f, location, 0);
    ckpt_metadata *metadata = open_metadata(f, location);
    release(f, location);

    append(stream, state);
    ckpt_handle *handle = finish(f, stream, CKPT_NO_WAIT);
    SUCCEEDS(ckpt->metadata->declare, metadata, NULL, &handle, 1);
    ckpt_completed *completed = finalize(f, metadata);
    release(f, metadata);

    ckpt_reader *reader = open_reader(f, handle, AT_CHECKPOINT(completed));
    release(f, completed);
    release(f, handle);
    assert_reads(f, reader, state);
}

/* A copy of `known` with one more field at its end, as a newer host would pass it. */
static void *
grown(fixture *f, const void *known, size_t known_size, uint64_t new_field)
{
    size_t size = known_size + sizeof new_field;
    uint8_t *copy = allocate(f, size);

    memcpy(copy, known, known_size);
    memcpy(copy, &size, sizeof size);
    memcpy(copy + known_size, &new_field, sizeof new_field);
    return copy;
}

static void
pass_each_grown_struct(fixture *f, uint64_t new_field, ckpt_status status)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *handle = write_state(f, location, small_state(f, 1));
    const ckpt_origin *origin = AT_LOCATION(location);
    ckpt_config config = job_config(f, "job", NULL);
    ckpt_call call = {0};
    ckpt_storage *storage = NULL;

    FAILS(status, ckpt->storage->open, grown(f, &config, sizeof config, new_field), &storage);
    own(f, storage);
    FAILS(status, ckpt->storage->initialize, f->storage, grown(f, &call, sizeof call, new_field));
    FAILS(status, ckpt->handle->read_into, &handle, 1, grown(f, origin, sizeof *origin, new_field),
          &checking_sink, NULL);
    FAILS(status, ckpt->handle->read_into, &handle, 1, origin,
          grown(f, &checking_sink, sizeof checking_sink, new_field), NULL);
}

static void
unknown_fields_that_are_zero_are_accepted(fixture *f)
{
    pass_each_grown_struct(f, 0, CKPT_OK);
}

static void
unknown_fields_that_are_set_are_refused(fixture *f)
{
    pass_each_grown_struct(f, 1, CKPT_INVALID);
}

static void
a_struct_without_its_size_is_refused(fixture *f)
{
    ckpt_config config = job_config(f, "job", NULL);
    ckpt_storage *storage = NULL;

    config.size = 0;
    FAILS(CKPT_INVALID, ckpt->storage->open, &config, &storage);
    FAILS(CKPT_INVALID, ckpt->storage->initialize, f->storage, &(ckpt_call){.timeout_ms = 1000});
}

static void
unknown_flags_are_refused(fixture *f)
{
    ckpt_location *location = claim(f, f->storage, 1);
    ckpt_handle *written = write_state(f, location, pattern(f, 1, 1));
    ckpt_stream *stream = UNSET;
    ckpt_handle *handle = UNSET;
    const void *stored = UNSET;
    size_t size = 0;

    FAILS(CKPT_INVALID, ckpt->location->state_stream, location, UNKNOWN_FLAG, &stream);
    FAILS(CKPT_INVALID, ckpt->stream->finish, open_stream(f, location, 0), UNKNOWN_FLAG, NULL,
          &handle);
    FAILS(CKPT_INVALID, ckpt->handle->to_bytes, written, UNKNOWN_FLAG, NULL, &stored, &size);
    assert_null(stream);
    assert_null(handle);
    assert_null(stored);
}

const test_case contract_tests[] = {
    ON_ALL_STORES(tables_hold_all_of_version_1),
    ON_ALL_STORES(each_status_has_its_own_lower_case_name),
    ON_ALL_STORES(error_is_optional_and_untouched_by_success),
    ON_ALL_STORES(releasing_null_does_nothing),
    ON_ALL_STORES(missing_arguments_are_invalid),
    ON_ALL_STORES(inputs_are_only_borrowed),
    ON_ALL_STORES(objects_outlive_the_ones_that_made_them),
    ON_ALL_STORES(unknown_fields_that_are_zero_are_accepted),
    ON_ALL_STORES(unknown_fields_that_are_set_are_refused),
    ON_ALL_STORES(a_struct_without_its_size_is_refused),
    ON_ALL_STORES(unknown_flags_are_refused),
    END_OF_TESTS,
};
