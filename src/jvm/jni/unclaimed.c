/* Binds the `unclaimed` table. */
#include "binding.h"

#include <stdlib.h>

/* False if the folder holds another writer's checkpoint. `output` may be 0. */
METHOD(jboolean, mayRemove, jlong storage, jbyteArray folder, jlong output, jlong token)
{
    char *url = binding_text(env, folder);
    ckpt_error *error = NULL;
    bool is_allowed = false;

    if (url != NULL) {
        ckpt_status status = ckpt->unclaimed->check_remove(pointer_of(storage), url,
                                                           pointer_of(output), CALL(token), &error);

        is_allowed = status != CKPT_CONFLICT && binding_check(env, status, &error);
    }
    ckpt->error->free(error);
    free(url);
    return is_allowed;
}
