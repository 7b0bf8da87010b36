/* Outputs that another process can go on with: export, adopt and detach. */
#include "conformance.h"

/* A state whose strings outlive the output that gave it. */
static ckpt_upload_state
export_upload(fixture *f, ckpt_output *output, const char *tail)
{
    ckpt_upload_state state = {.size = sizeof state};

    SUCCEEDS(ckpt->objects->export_upload, output, tail ? url_of(f, tail) : NULL, NULL, &state);

    const char **etags = (const char **)allocate(f, (state.part_count + 1) * sizeof(char *));
    for (size_t i = 0; i < state.part_count; i++)
        etags[i] = text(f, "%s", state.etags[i]);
    state.etags = etags;
    state.upload_id = text(f, "%s", state.upload_id);
    state.tail_url = state.tail_url ? text(f, "%s", state.tail_url) : NULL;
    return state;
}

static ckpt_output *
adopt(fixture *f, const ckpt_upload_state *state)
{
    ckpt_output *output;

    SUCCEEDS(ckpt->objects->adopt, open_job(f, "job", NULL), url_of(f, "out/a"), state, NULL,
             &output);
    return own(f, output);
}

static ckpt_output *
start(fixture *f, bytes content)
{
    ckpt_output *output = create_object(f, "out/a", CKPT_OBJECT_RESUMABLE);

    append_output(output, content);
    return output;
}

static void
another_storage_goes_on_from_the_export_and_not_from_what_followed(fixture *f)
{
    static const size_t exported[] = {0, 100, PART_SIZE, PART_SIZE + 100};

    for (size_t i = 0; i < COUNT(exported); i++) {
        bytes content = pattern(f, i, exported[i] + PART_SIZE + 7);
        ckpt_output *output = start(f, slice(content, 0, exported[i]));
        ckpt_upload_state state = export_upload(f, output, text(f, "out/_tail%zu", i));

        assert_int_equal(state.part_bytes + state.tail_bytes, exported[i]);
        assert_int_equal(state.tail_url != NULL, exported[i] > 0);
        append_output(output, pattern(f, 99, PART_SIZE + 1));
        export_upload(f, output, "out/_later");
        release(f, output);
        assert_no_object(f, "out/a");

        output = adopt(f, &state);
        assert_int_equal(ckpt->objects->position(output), exported[i]);
        append_output(output, slice(content, exported[i], PART_SIZE + 7));
        state = export_upload(f, output, NULL);
        FAILS(CKPT_INVALID, ckpt->objects->write, output, "x", 1, NULL);
        release(f, output);
        assert_no_object(f, "out/a");

        SUCCEEDS(ckpt->objects->finish, adopt(f, &state), NULL);
        assert_same_bytes(get_object(f, "out/a"), content);
        SUCCEEDS(ckpt->objects->remove, f->storage, url_of(f, "out/a"), NULL);
    }
}

static void
a_tail_becomes_the_last_part(fixture *f)
{
    bytes content = pattern(f, 1, PART_SIZE + 100);
    ckpt_output *output = start(f, content);
    ckpt_upload_state state = export_upload(f, output, "out/_tail");

    /* These bytes are rolled back. */
    append_output(output, pattern(f, 3, store_has(f, SPARE_PARTS) ? 2 * PART_SIZE : PART_SIZE));
    export_upload(f, output, "out/_later");
    SUCCEEDS(ckpt->objects->finish, adopt(f, &state), NULL);
    assert_same_bytes(get_object(f, "out/a"), content);

    /* It is stale now. It can still be adopted, but must change nothing. */
    ckpt_output *stale = adopt(f, &state);
    append_output(stale, pattern(f, 2, 10));
    FAILS(CKPT_CONFLICT, ckpt->objects->finish, stale, NULL);
    assert_same_bytes(get_object(f, "out/a"), content);
}

static void
a_tail_that_is_missing_or_of_another_length_is_damage(fixture *f)
{
    ckpt_upload_state state = export_upload(f, start(f, pattern(f, 1, 100)), "out/_tail");
    ckpt_output *output;

    put_object(f, "out/_tail", pattern(f, 1, 99));
    FAILS(CKPT_DAMAGED, ckpt->objects->adopt, f->storage, url_of(f, "out/a"), &state, NULL,
          &output);
    SUCCEEDS(ckpt->objects->remove, f->storage, state.tail_url, NULL);
    FAILS(CKPT_DAMAGED, ckpt->objects->adopt, f->storage, url_of(f, "out/a"), &state, NULL,
          &output);
    state.part_count = 1;
    state.etags = NULL;
    FAILS(CKPT_INVALID, ckpt->objects->adopt, f->storage, url_of(f, "out/a"), &state, NULL,
          &output);
}

static void
no_bytes_make_no_object_and_a_tail_alone_makes_one(fixture *f)
{
    ckpt_upload_state state = export_upload(f, start(f, pattern(f, 1, 0)), NULL);

    SUCCEEDS(ckpt->objects->finish, adopt(f, &state), NULL);
    assert_no_object(f, "out/a");

    put_object(f, "out/_tail", pattern(f, 2, 100));
    state =
        (ckpt_upload_state){sizeof state, .tail_url = url_of(f, "out/_tail"), .tail_bytes = 100};
    SUCCEEDS(ckpt->objects->finish, adopt(f, &state), NULL);
    assert_same_bytes(get_object(f, "out/a"), pattern(f, 2, 100));
}

static void
neither_detach_nor_removing_its_folder_aborts_an_exported_upload(fixture *f)
{
    bytes content = pattern(f, 1, 100);
    ckpt_output *output;

    SUCCEEDS(ckpt->objects->create, f->storage, url_of(f, "out/a"), CKPT_OBJECT_RESUMABLE, &output);
    append_output(output, content);
    FAILS(CKPT_INVALID, ckpt->objects->sync, output, NULL);

    ckpt_upload_state state = export_upload(f, output, NULL);
    ckpt->objects->detach(output);
    SUCCEEDS(ckpt->objects->remove_prefix, f->storage, url_of(f, "out"), NULL, NULL);
    SUCCEEDS(ckpt->objects->finish, adopt(f, &state), NULL);
    assert_same_bytes(get_object(f, "out/a"), content);
}

const test_case resumable_tests[] = {
    ON_ALL_STORES(another_storage_goes_on_from_the_export_and_not_from_what_followed),
    ON_ALL_STORES(a_tail_becomes_the_last_part),
    ON_ALL_STORES(a_tail_that_is_missing_or_of_another_length_is_damage),
    ON_ALL_STORES(no_bytes_make_no_object_and_a_tail_alone_makes_one),
    ON_ALL_STORES(neither_detach_nor_removing_its_folder_aborts_an_exported_upload),
    END_OF_TESTS,
};
