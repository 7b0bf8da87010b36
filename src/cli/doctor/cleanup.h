/* Removes what `ckpt doctor` wrote, as far as permissions allow, and reports the rest. */
#ifndef CLI_DOCTOR_CLEANUP_H
#define CLI_DOCTOR_CLEANUP_H

#include "cli/doctor/run.h"

/* The length of the part of a local `url` that exists. For any other URL, its whole length. */
size_t doctor_existing_length(const char *url);

/* Remove the run's folder, and the local folders above it that lie beyond `existing_length`. Report
 * whatever stays, and return whether nothing does. */
bool doctor_clean_up(doctor_run *run, ckpt_storage *storage, size_t existing_length);

#endif
