SIMULATION_WRAPS = -Wl,--wrap=clock_gettime,--wrap=ckpt_random_hex,--wrap=ckpt_store_submit \
	-Wl,--wrap=pthread_cond_wait,--wrap=pthread_cond_timedwait,--wrap=pthread_cond_broadcast \
	-Wl,--wrap=ckpt_workers_new,--wrap=ckpt_workers_post,--wrap=ckpt_workers_withdraw
SIMULATION_LIBS = test/simulation/libsimulation.la plugin/libplugin.la

check_LTLIBRARIES += test/simulation/libsimulation.la
test_simulation_libsimulation_la_CPPFLAGS = $(PLUGIN_CPPFLAGS)
test_simulation_libsimulation_la_SOURCES = \
	test/simulation/actors.c test/simulation/actors.h \
	test/simulation/content.c test/simulation/content.h \
	test/simulation/ledger.c test/simulation/ledger.h \
	test/simulation/main.c \
	test/simulation/network.c test/simulation/network.h \
	test/simulation/world.c test/simulation/world.h

check_PROGRAMS += test/simulation/simulation
test_simulation_simulation_SOURCES =
test_simulation_simulation_LDADD = $(SIMULATION_LIBS)
test_simulation_simulation_LDFLAGS = $(SIMULATION_WRAPS)

# Each mutant is a copy of one source file with a safety rule removed, linked in place of the
# library's version. The simulation must catch each of them.
MUTATE = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -f $(srcdir)/$(@:.c=.sed) $< >$@.tmp && \
	! cmp -s $< $@.tmp && mv $@.tmp $@
CLEANFILES += test/simulation/unchecked_claim.c test/simulation/claims_first.c

check_PROGRAMS += test/simulation/without_claim_check
nodist_test_simulation_without_claim_check_SOURCES = test/simulation/unchecked_claim.c
test_simulation_without_claim_check_CPPFLAGS = $(PLUGIN_CPPFLAGS)
test_simulation_without_claim_check_LDADD = $(SIMULATION_LIBS)
test_simulation_without_claim_check_LDFLAGS = $(SIMULATION_WRAPS)
test/simulation/unchecked_claim.c: plugin/checkpoint/save/commit.c test/simulation/unchecked_claim.sed
	$(MUTATE)

check_PROGRAMS += test/simulation/with_claims_listed_first
nodist_test_simulation_with_claims_listed_first_SOURCES = test/simulation/claims_first.c
test_simulation_with_claims_listed_first_CPPFLAGS = $(PLUGIN_CPPFLAGS)
test_simulation_with_claims_listed_first_LDADD = $(SIMULATION_LIBS)
test_simulation_with_claims_listed_first_LDFLAGS = $(SIMULATION_WRAPS)
test/simulation/claims_first.c: plugin/checkpoint/collect/scan.c test/simulation/claims_first.sed
	$(MUTATE)
