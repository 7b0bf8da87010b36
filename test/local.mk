if CAN_TEST
# For the programs that read data or run scripts from the source tree.
TEST_SOURCE_DIR_FLAG = -DTEST_SOURCE_DIR='"$(abs_top_srcdir)/test"'

include test/unit/local.mk
include test/conformance/local.mk
include test/simple/local.mk
include test/cli/local.mk
include test/flink/local.mk
include test/faults/local.mk
include test/simulation/local.mk
include test/local_faults/local.mk
include test/compatibility/local.mk
include test/bench/local.mk

# SUITES narrows the run, as in: make check SUITES='unit conformance/mem'
check-local:
	$(AM_V_at)python3 -B $(srcdir)/test/harness/run_suites.py . $(SUITES)
else
check-local:
	@echo "The tests need more packages. Install $(MISSING_TEST_PACKAGES)," \
		"then run configure again." >&2; exit 1
endif
