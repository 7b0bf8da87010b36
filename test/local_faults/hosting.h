/* What a host may do to its own process while the plugin is at work in it. */
#ifndef TEST_LOCAL_FAULTS_HOSTING_H
#define TEST_LOCAL_FAULTS_HOSTING_H

#include "support/host.h"
#include "support/inspector.h"
#include "support/proxy.h"
#include "support/runner.h"

/* A process that is still there after this long has hung, and SIGALRM ends it. */
enum { HANG_S = 60 };

/* Call exit() with objects still open, which a leak checker is told to overlook. */
_Noreturn void exit_in_mid_work(void);

extern const test_case cancel_tests[];
extern const test_case lifetime_tests[];
extern const test_case signals_tests[];

#endif
