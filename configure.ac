AC_PREREQ([2.69])
AC_INIT([Systole], [0.1.0])
AC_CONFIG_SRCDIR([include/shmem.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])

# The installed headers would be the sources, which `make uninstall` would then remove.
AS_IF([test "$prefix" -ef "$srcdir"],
  [AC_MSG_ERROR([the prefix $prefix is the source folder; choose another])])

AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-define -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [],
  [AC_MSG_ERROR([Systole needs Linux: it shares memory through memfd and /proc])])

AC_PROG_CC
AC_PROG_CXX
LT_INIT([disable-static dlopen])
AC_LANG([C++])

SYSTOLE_CXX20
SYSTOLE_OPTIONAL_FLAG([-fno-plt])
SYSTOLE_OPTIONAL_FLAG([-fopenmp-simd])
# GCC clears a request with `rep stos`, which takes as long as the rest of a small collective.
SYSTOLE_OPTIONAL_FLAG([-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign])
# A put is one cache line of code, if it starts on one.
SYSTOLE_OPTIONAL_FLAG([-falign-functions=64])
AC_SUBST([OPTIONAL_CXXFLAGS])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat warnings as errors (for developers)])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_CHECK_HEADER([ltdl.h], [], [AC_MSG_ERROR([ltdl.h is missing: install libltdl-dev])])
AC_CHECK_LIB([ltdl], [lt_dlopenadvise], [AC_SUBST([LTDL_LIBS], [-lltdl])],
  [AC_MSG_ERROR([libltdl is missing: install libltdl-dev])])
AC_SEARCH_LIBS([dladdr], [dl])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0], [],
  [AC_MSG_ERROR([hwloc 2 is missing: install libhwloc-dev])])

SYSTOLE_CATCH2

SYSTOLE_NETWORK([ucx], [UCX], [UCX 1.13], [libucx-dev], [libucp.so], [-lucp -lucs], [ucp/api/ucp.h],
  [UCP_API_VERSION < UCP_VERSION(1, 13)], [ucp_get_version_string()])
SYSTOLE_NETWORK([ofi], [OFI], [libfabric 1.17], [libfabric-dev], [libfabric.so], [-lfabric], [rdma/fabric.h],
  [FI_MAJOR_VERSION == 1 && FI_MINOR_VERSION < 17], [fi_version()])
SYSTOLE_MPI
SYSTOLE_PMIX
SYSTOLE_CUDA
SYSTOLE_APPS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test "$have_catch2" = yes], [unit_tests=yes],
  [unit_tests="no: Catch2 is missing (Debian's package is catch2)"])
cat <<EOF

Systole $PACKAGE_VERSION
  prefix      $prefix
  compiler    $CXX $CXXFLAGS $WERROR
  unit tests  $unit_tests

Components
  basic	yes: boot, device, rma, atomic, channel, sched, coll
  pmi	yes: boot$component_summary

Applications$app_summary

EOF
