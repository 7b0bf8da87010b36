check_PROGRAMS += test/faults/puppet
test_faults_puppet_SOURCES = test/faults/puppet.c
test_faults_puppet_LDADD = src/host/libckpt.la
# The sweeps start it thousands of times, which is slow through libtool's wrapper script.
test_faults_puppet_LDFLAGS = -no-install

check_LTLIBRARIES += test/faults/addresses.la
test_faults_addresses_la_SOURCES = test/faults/addresses.c
test_faults_addresses_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/faults/manual_clock.la
test_faults_manual_clock_la_SOURCES = test/faults/manual_clock.c
test_faults_manual_clock_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_LTLIBRARIES += test/faults/held_calls.la
test_faults_held_calls_la_SOURCES = test/faults/held_calls.c
test_faults_held_calls_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_faults_held_calls_la_LIBADD = -ldl

check_LTLIBRARIES += test/faults/authorities.la
test_faults_authorities_la_SOURCES = test/faults/authorities.c
test_faults_authorities_la_CPPFLAGS = $(AM_CPPFLAGS) $(CURL_CFLAGS)
test_faults_authorities_la_LDFLAGS = -module -avoid-version -rpath /nowhere
test_faults_authorities_la_LIBADD = $(CURL_LIBS) -ldl
