/* The objects that `ckpt doctor` writes and reads back, noted for its clean-up. */
#ifndef CLI_DOCTOR_SAMPLES_H
#define CLI_DOCTOR_SAMPLES_H

#include "cli/doctor/run.h"

enum { PIECE = 16 * 1024 };

typedef struct doctor_object doctor_object;

/* Describes bytes that are generated on demand. Different seeds give different bytes. */
typedef struct content {
    unsigned seed;
    size_t size;
} content;

/* Make the piece of `bytes` at `offset`, and give its size. */
size_t sample_piece(content bytes, size_t offset, unsigned char piece[PIECE]);

/* Find or add the entry for `name`-`number` in the run's folder. */
ckpt_status sample_name(doctor_run *run, const char *name, int number, doctor_object **object,
                        cli_failure *failure);

ckpt_status sample_note_write(doctor_object *object, ckpt_status status);

ckpt_status sample_append(ckpt_output *output, content bytes, cli_failure *failure);

ckpt_status sample_prepare(doctor_run *run, const doctor_object *object, uint32_t flags,
                           content bytes, ckpt_output **output, cli_failure *failure);

ckpt_status sample_put(doctor_run *run, doctor_object *object, uint32_t flags, content bytes,
                       cli_failure *failure);

ckpt_status sample_put_new(doctor_run *run, const char *name, int number, content bytes,
                           doctor_object **object, cli_failure *failure);

/* The same from a file, as `ckpt save` uploads: those requests have another form. */
ckpt_status sample_put_file(doctor_run *run, const char *name, int number, content bytes,
                            doctor_object **object, cli_failure *failure);

/* Check that the object holds `bytes`. It passes if CHECK_READ failed, so that one fault is not
 * reported by every check. */
ckpt_status sample_expect(doctor_run *run, const doctor_object *object, content bytes,
                          cli_failure *failure);

#endif
