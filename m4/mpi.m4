# SYSTOLE_MPI: finds an MPI-3 library by asking its compiler wrapper for its flags.
AC_DEFUN([SYSTOLE_MPI], [
  AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi@<:@=DIR@:>@],
      [the mpi component and libsystole-mpi, with the MPI in DIR (default: if found)])],
    [], [with_mpi=check])
  AC_ARG_VAR([MPICC], [MPI's C compiler wrapper, which is only asked for its flags])

  mpi_problem=
  AC_SUBST([MPI_SPEAKS_PMI], [0])
  AS_CASE([$with_mpi],
    [no], [mpi_problem="--without-mpi was given"],
    [yes|check], [AC_CHECK_PROG([MPICC], [mpicc], [mpicc])],
    [MPICC=$with_mpi/bin/mpicc])
  AS_IF([test -z "$mpi_problem"], [SYSTOLE_MPI_FLAGS])

  AS_IF([test -z "$mpi_problem"],
    [mpi_summary="yes: boot, rma, atomic, channel, coll"],
    [AS_CASE([$with_mpi], [no|check], [], [AC_MSG_ERROR([--with-mpi was given, but $mpi_problem])])
     MPI_CPPFLAGS= MPI_LIBS= MPI_CXX_LIBS=
     mpi_summary="no: $mpi_problem"])
  AC_SUBST([MPI_CPPFLAGS])
  AC_SUBST([MPI_LIBS])
  AC_SUBST([MPI_CXX_LIBS])
  AM_CONDITIONAL([HAVE_MPI], [test -z "$mpi_problem"])
  component_summary="$component_summary
  mpi	$mpi_summary"
])

# Sets MPI_CPPFLAGS, MPI_LIBS and MPI_CXX_LIBS, or mpi_problem.
AC_DEFUN([SYSTOLE_MPI_FLAGS], [
  MPI_CPPFLAGS= MPI_LIBS= MPI_CXX_LIBS=
  AC_MSG_CHECKING([for MPI-3])
  AS_IF([test -n "$MPICC" && mpi_command=`$MPICC -show 2>&AS_MESSAGE_LOG_FD`], [
    for mpi_word in $mpi_command; do
      AS_CASE([$mpi_word],
        [-I/usr/include], [],
        [-I*], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem${mpi_word@%:@-I}"],
        [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $mpi_word"])
    done
    mpi_saved_cppflags=$CPPFLAGS
    mpi_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $MPI_CPPFLAGS -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
    LIBS="$MPI_LIBS $LIBS"
    AC_LINK_IFELSE(
      [AC_LANG_PROGRAM([[#include <mpi.h>]],
                       [[MPI_Request request; return PMPI_Ibarrier(MPI_COMM_WORLD, &request);]])],
      [AC_CHECK_DECL([MPICH_VERSION], [MPI_SPEAKS_PMI=1], [], [[#include <mpi.h>]])
       # Open MPI before 5 has C++ bindings, which its mpi.h makes every C++ program need.
       LIBS="-lmpi_cxx $LIBS"
       CPPFLAGS="$mpi_saved_cppflags $MPI_CPPFLAGS"
       AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[MPI::Init();]])],
         [MPI_CXX_LIBS=-lmpi_cxx])],
      [mpi_problem="the flags of $MPICC do not link an MPI-3 program (Debian's package is libopenmpi-dev)"])
    CPPFLAGS=$mpi_saved_cppflags
    LIBS=$mpi_saved_libs
  ], [mpi_problem="${MPICC:-mpicc} is missing (Debian's packages are libopenmpi-dev and openmpi-bin)"])
  AS_IF([test -z "$mpi_problem"], [AC_MSG_RESULT([$MPICC])], [AC_MSG_RESULT([no])])
])
