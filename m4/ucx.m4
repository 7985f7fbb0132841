# SYSTOLE_UCX: --with-ucx[=DIR]. Sets HAVE_UCX, UCX_CPPFLAGS and UCX_LDFLAGS.
AC_DEFUN([SYSTOLE_UCX], [
  AC_ARG_WITH([ucx],
    [AS_HELP_STRING([--with-ucx@<:@=DIR@:>@],
      [the UCX component, with the UCX under DIR (default: if it is found)])])
  AS_CASE([${with_ucx:-yes}], [yes|no], [],
    [UCX_CPPFLAGS="-isystem $with_ucx/include"
     for ucx_folder in "$with_ucx/lib64" "$with_ucx/lib"; do
       test -e "$ucx_folder/libucp.so" && break
     done
     AS_IF([test -e "$ucx_folder/libucp.so"], [],
       [AC_MSG_ERROR([--with-ucx was given, but there is no libucp.so in $ucx_folder])])
     UCX_LDFLAGS="-L$ucx_folder -Wl,-rpath,$ucx_folder"])

  have_ucx=no
  ucx_summary="no: --without-ucx was given"
  AS_IF([test "$with_ucx" != no], [
    AC_MSG_CHECKING([for UCX 1.13 or later])
    ucx_saved_cppflags=$CPPFLAGS ucx_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $UCX_CPPFLAGS" LIBS="$UCX_LDFLAGS -lucp -lucs $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <ucp/api/ucp.h>
                         #if UCP_API_VERSION < UCP_VERSION(1, 13)
                         #error too old
                         #endif]],
                       [[return ucp_get_version_string() == nullptr;]])],
      [have_ucx=yes ucx_summary="yes: rma, atomic, channel"],
      [ucx_summary="no: UCX 1.13 or later is missing (Debian's package is libucx-dev)"])
    CPPFLAGS=$ucx_saved_cppflags LIBS=$ucx_saved_libs
    AC_MSG_RESULT([$have_ucx])
    AS_IF([test "$have_ucx" = no && test -n "$with_ucx"],
      [AC_MSG_ERROR([--with-ucx was given, but UCX 1.13 or later is missing: install libucx-dev])])
  ])
  AC_SUBST([UCX_CPPFLAGS])
  AC_SUBST([UCX_LDFLAGS])
  AM_CONDITIONAL([HAVE_UCX], [test "$have_ucx" = yes])
  component_summary="$component_summary
  ucx	$ucx_summary"
])
