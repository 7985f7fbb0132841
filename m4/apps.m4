# SYSTOLE_APP_LIBRARY(VARIABLE, MODULE, HEADER, FUNCTION, OTHER FLAGS, OTHER LIBRARIES): sets
# have_VARIABLE to whether a program links with pkg-config's MODULE, or with the user's own
# VARIABLE_CFLAGS and VARIABLE_LIBS.
AC_DEFUN([SYSTOLE_APP_LIBRARY], [
  PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [have_$1=no])
  AS_IF([test "$have_$1" = yes], [
    apps_saved_cppflags=$CPPFLAGS apps_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $5 $$1_CFLAGS" LIBS="$$1_LIBS $6 $LIBS"
    AC_MSG_CHECKING([for $4 in $3])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$3>]], [[auto* volatile f = $4; return !f;]])],
      [], [have_$1=no])
    AC_MSG_RESULT([$have_$1])
    CPPFLAGS=$apps_saved_cppflags LIBS=$apps_saved_libs
  ])
])

# SYSTOLE_APPS: the libraries that only applications link. Sets HAVE_FFTW, HAVE_OPENBLAS,
# HAVE_LAPACKE and app_summary.
AC_DEFUN([SYSTOLE_APPS], [
  SYSTOLE_APP_LIBRARY([FFTW], [fftw3], [fftw3.h], [fftw_plan_many_dft])
  SYSTOLE_APP_LIBRARY([OPENBLAS], [openblas], [cblas.h], [openblas_set_num_threads])
  SYSTOLE_APP_LIBRARY([LAPACKE], [lapacke], [lapacke.h], [LAPACKE_dtpqrt2_work],
    [$OPENBLAS_CFLAGS], [$OPENBLAS_LIBS])

  fft3d_summary=yes cannon_summary=yes qr_summary=yes
  AS_IF([test "$have_FFTW" = no],
    [fft3d_summary="no: FFTW 3 is missing (Debian's package is libfftw3-dev)"])
  AS_IF([test "$have_LAPACKE" = no],
    [qr_summary="no: LAPACKE is missing (Debian's package is liblapacke-dev)"])
  AS_IF([test "$have_OPENBLAS" = no],
    [cannon_summary="no: OpenBLAS is missing (Debian's package is libopenblas-dev)"
     qr_summary="no: it needs OpenBLAS and LAPACKE (Debian's libopenblas-dev and liblapacke-dev)"])
  AM_CONDITIONAL([HAVE_FFTW], [test "$fft3d_summary" = yes])
  AM_CONDITIONAL([HAVE_OPENBLAS], [test "$cannon_summary" = yes])
  AM_CONDITIONAL([HAVE_LAPACKE], [test "$qr_summary" = yes])
  app_summary="
  systole-sort      yes
  systole-graph     yes
  systole-fft3d     $fft3d_summary
  systole-cannon    $cannon_summary
  systole-qr        $qr_summary
  systole-cholesky  $qr_summary"
])
