/* Tests of a host that cancels, forks, exits or handles signals while the plugin is working. */
#ifndef TEST_LOCAL_FAULTS_HOSTING_H
#define TEST_LOCAL_FAULTS_HOSTING_H

#include "support/host.h"
#include "support/inspector.h"
#include "support/proxy.h"
#include "support/runner.h"

/* A process still running after this long has hung, and SIGALRM ends it. */
enum { HANG_S = 60 };

/* Calls exit() with objects still open, and tells the leak checker to ignore them. */
_Noreturn void exit_in_mid_work(void);

extern const test_case cancel_tests[];
extern const test_case lifetime_tests[];
extern const test_case signals_tests[];

#endif
