# SYSTOLE_NETWORK(name, NAME, TITLE, PACKAGE, LIBRARY, LIBS, HEADER, TOO-OLD, CALL): --with-name[=DIR],
# for an adapter of the network engine. Sets HAVE_NAME, NAME_CPPFLAGS and NAME_LDFLAGS.
AC_DEFUN([SYSTOLE_NETWORK], [
  AC_ARG_WITH([$1],
    [AS_HELP_STRING([--with-$1@<:@=DIR@:>@],
      [the $1 component, with the $3 or later under DIR (default: if it is found)])])
  AS_CASE([${with_$1:-yes}], [yes|no], [],
    [$2_CPPFLAGS="-isystem $with_$1/include"
     for network_folder in "$with_$1/lib64" "$with_$1/lib"; do
       test -e "$network_folder/$5" && break
     done
     AS_IF([test -e "$network_folder/$5"], [],
       [AC_MSG_ERROR([--with-$1 was given, but there is no $5 in $network_folder])])
     $2_LDFLAGS="-L$network_folder -Wl,-rpath,$network_folder"])

  have_$1=no
  network_summary="no: --without-$1 was given"
  AS_IF([test "$with_$1" != no], [
    AC_MSG_CHECKING([for $3 or later])
    network_saved_cppflags=$CPPFLAGS network_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS [$]$2_CPPFLAGS" LIBS="[$]$2_LDFLAGS $6 $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <$7>
                         #if $8
                         #error too old
                         #endif]],
                       [[return $9 == 0;]])],
      [have_$1=yes network_summary="yes: rma, atomic, channel"],
      [network_summary="no: $3 or later is missing (Debian's package is $4)"])
    CPPFLAGS=$network_saved_cppflags LIBS=$network_saved_libs
    AC_MSG_RESULT([$have_$1])
    AS_IF([test "$have_$1" = no && test -n "$with_$1"],
      [AC_MSG_ERROR([--with-$1 was given, but $3 or later is missing: install $4])])
  ])
  AC_SUBST([$2_CPPFLAGS])
  AC_SUBST([$2_LDFLAGS])
  AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])
  component_summary="$component_summary
  $1	$network_summary"
])
