# SYSTOLE_PMIX: --with-pmix[=DIR]. Sets PMIX_CFLAGS, PMIX_LIBS and the conditional HAVE_PMIX.
AC_DEFUN([SYSTOLE_PMIX], [
  AC_ARG_WITH([pmix],
    [AS_HELP_STRING([--with-pmix@<:@=DIR@:>@],
      [start under mpirun, prterun and srun, with the PMIx in DIR (default: if found)])],
    [], [with_pmix=check])
  have_pmix=no
  AS_CASE([$with_pmix],
    [no], [],
    [yes|check], [PKG_CHECK_MODULES([PMIX], [pmix], [], [PMIX_LIBS=-lpmix])],
    [pmix_libdir=$with_pmix/lib
     AS_IF([test -e "$with_pmix/lib64/libpmix.so"], [pmix_libdir=$with_pmix/lib64])
     AS_IF([test ! -e "$with_pmix/include/pmix.h" || test ! -e "$pmix_libdir/libpmix.so"],
       [AC_MSG_ERROR([--with-pmix: $with_pmix lacks include/pmix.h or lib/libpmix.so])])
     PMIX_CFLAGS=-I$with_pmix/include
     PMIX_LIBS="-L$pmix_libdir -Wl,-rpath,$pmix_libdir -lpmix"])

  AS_IF([test "$with_pmix" != no], [
    # As system headers, so that their warnings are not ours.
    PMIX_CFLAGS=$(echo " $PMIX_CFLAGS" | sed 's| -I/usr/include/*$||; s| -I| -isystem |g')
    AC_MSG_CHECKING([for PMIx 4 or later])
    systole_saved_flags=$CPPFLAGS systole_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $PMIX_CFLAGS" LIBS="$PMIX_LIBS $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <pmix.h>]],
                       [[static_assert(PMIX_VERSION_MAJOR >= 4, ""); return PMIx_Commit();]])],
      [have_pmix=yes])
    CPPFLAGS=$systole_saved_flags LIBS=$systole_saved_libs
    AC_MSG_RESULT([$have_pmix])])

  AS_CASE([$have_pmix,$with_pmix],
    [yes,*], [pmix_summary="yes: boot"],
    [no,no], [pmix_summary="no: --without-pmix was given"],
    [no,check], [pmix_summary="no: PMIx 4 or later is missing (Debian's package is libpmix-dev)"],
    [AC_MSG_ERROR([--with-pmix was given, but PMIx 4 or later is missing: install libpmix-dev])])
  AM_CONDITIONAL([HAVE_PMIX], [test "$have_pmix" = yes])
  component_summary="$component_summary
  pmix	$pmix_summary"
])
