/* Prints the report of `ckpt du` in Prometheus's text format, version 0.0.4. */
#ifndef CLI_DU_PROMETHEUS_H
#define CLI_DU_PROMETHEUS_H

#include "cli/du/usage.h"

ckpt_status du_print_prometheus(const usage_report *report, const char *url, cli_failure *failure);

#endif
