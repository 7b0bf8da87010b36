/* The first process: it reads the input, feeds the workers and decides when to checkpoint. */
#ifndef WORDCOUNT_COORDINATOR_H
#define WORDCOUNT_COORDINATOR_H

#include "settings.h"

/* Run the job to its end and print "word count" lines, worker by worker, or stop it
 * with a savepoint. Exits on failure. */
void coordinator_run(const struct settings *settings);

#endif
