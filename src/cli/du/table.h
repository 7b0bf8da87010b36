/* Prints the report of `ckpt du` for people. */
#ifndef CLI_DU_TABLE_H
#define CLI_DU_TABLE_H

#include "cli/du/usage.h"

/* The report has a job, and the largest is first. On a terminal, each job gets a bar. */
void du_print_table(const usage_report *report);

#endif
