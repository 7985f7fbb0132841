# shellcheck shell=bash
# The compiler wrappers.

runs together '.*'

write_program() {
  cat >"$1" <<'END'
#include <math.h>
#include <shmem.h>
#include <stdio.h>
int main(void) {
  shmem_init();
  printf("root %.0f\n", cbrt(4.0 * shmem_n_pes()));
  shmem_finalize();
  return 0;
}
END
}

# builds WRAPPER FILE: in two steps, without a warning, to a program that finds the library itself.
builds() {
  write_program "$2"
  expect 0 "$1" -Wall -c "$2" -o program.o
  [ ! -s err ] || fail "the compiler complained"
  expect 0 "$1" program.o -o program
  expect 0 env -u LD_LIBRARY_PATH oshrun -n 2 ./program
  count 2 out "root 2"
}

define builds_c builds oshcc program.c
define builds_cxx builds oshc++ program.cpp

test_our_header_wins() {
  write_program program.c
  mkdir other
  echo '#error the wrong shmem.h' >other/shmem.h
  CPATH=other expect 0 oshcc -Iother -c program.c
}

test_moved_install() {
  cp -a "$PREFIX" "new place,1"
  local moved
  moved=$(realpath "new place,1")
  ln -s "$moved/bin/oshcc" link
  expect 0 ./link --showme
  has out "'-I$moved/include'" "-Xlinker '$moved/lib"
  write_program program.c
  expect 0 ./link program.c
  expect 0 env -u LD_LIBRARY_PATH ldd ./a.out
  has out "$moved/lib"
}

test_links_only_when_the_compiler_would() {
  export SYSTOLE_CC="echo ran"
  echo '-c "a.c"' >response
  local arguments
  for arguments in "-c a.c" "a.c -E" "-S a.c" "-M a.c" "-MM a.c" "-fsyntax-only a.c" --version \
    "-v -I folder" "a.h -o a.h.gch" "-x c-header a.c" @response; do
    # shellcheck disable=SC2086 # several words
    expect 0 oshcc $arguments
    has out "ran -I" -pthread "$arguments"
    lacks out -lsystole
  done
  for arguments in a.c "-MD -MF a.d a.c" "-x c -" "a.o -Xlinker -E" "-shared a.o" -lmain; do
    # shellcheck disable=SC2086 # several words
    expect 0 oshcc $arguments
    has out -rpath "$arguments -lsystole -pthread -lm"
  done
}

test_showme() {
  SYSTOLE_CXX="my c++" expect 0 oshc++ --showme
  has out "my c++ -I" -lsystole
  expect 0 oshcc -showme -c absent.c
  has out "-c absent.c"
  lacks out -lsystole
  expect 0 oshcc --showme:compile
  has out -I -pthread
  lacks out -lsystole
  expect 0 oshcc -showme:link
  has out -L -rpath -lsystole
  expect 1 oshcc --showme:all
  has err --showme:link
}

test_cxx_is_compiled_for_threads_too() {
  printf '#ifndef _REENTRANT\n#error no -pthread\n#endif\n' >threads.cpp
  expect 0 oshc++ -c threads.cpp
  expect 0 oshc++ --showme:compile
  has out -pthread
}

test_header_that_needs_cxx20_says_so_once() {
  local header
  for header in coll dataflow schedule; do
    printf '#include <systole/%s.hpp>\nsystole::Request request;\n' "$header" >old.cpp
    expect 1 oshc++ -std=c++17 -c old.cpp
    count 1 err error:
    grep -q "error: .*$header.hpp needs C++20" err || fail "the error does not name C++20"
  done
}

test_static_is_refused() {
  expect 1 oshcc -static a.c
  has err "cannot link with -static"
}

test_missing_compiler() {
  SYSTOLE_CC=absent-cc expect 127 oshcc a.c
  has err absent-cc SYSTOLE_CC
}

test_wrapper_named_as_its_own_compiler() {
  write_program program.c
  SYSTOLE_CC=oshcc expect 0 oshcc -c program.c
}
