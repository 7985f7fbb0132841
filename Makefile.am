ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/include \
  -DSYSTOLE_VERSION='"$(VERSION)"' -DSYSTOLE_CC='"$(CC)"' -DSYSTOLE_CXX='"$(CXX)"' \
  -DSYSTOLE_BINDIR='"$(bindir)"' -DSYSTOLE_LIBDIR='"$(libdir)"' \
  -DSYSTOLE_INCLUDEDIR='"$(includedir)"' -DSYSTOLE_SYSCONFDIR='"$(sysconfdir)"'
# Tables and requests name only the fields that are not zero.
AM_CXXFLAGS = -std=c++20 -pthread -Wall -Wextra -Wno-missing-field-initializers $(WERROR) \
  -fvisibility=hidden -fvisibility-inlines-hidden $(OPTIONAL_CXXFLAGS)

# Libtool's CURRENT:REVISION:AGE, for all the libraries. docs/compatibility.md says how.
abi_version = 2:0:2

bin_PROGRAMS =
EXTRA_DIST =
CLEANFILES =

include include/headers.am
include framework/framework.am
include runtime/library.am
include runtime/engine/engine.am
include components/basic/basic.am
include components/ucx/ucx.am
include components/ofi/ofi.am
include components/mpi/mpi.am
include components/pmi/pmi.am
include components/pmix/pmix.am
include components/staging/staging.am
include components/cuda/cuda.am
include runtime/tools/launcher.am
include runtime/tools/plugins.am
include test/conformance/conformance.am

# The path from one folder to another.
relative = $$(realpath --canonicalize-missing --no-symlinks --relative-to='$(1)' '$(2)')

include contrib/apps/apps.am
include contrib/bench/bench.am
include contrib/gpu/gpu.am

include etc/package.am
include test/tests.am
