# shellcheck shell=bash
# The headers, the CMake package, the manual pages and the tarball.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

# each_alone PATTERN COMPILER...: each installed header whose name matches.
each_alone() {
  local header found=0
  while read -r header; do
    # A part of shmem.h, which nobody includes.
    [ "$header" != systole/shmem/overloads.hpp ] || continue
    if ! is_built mpi && grep -q '<mpi\.h>' "$PREFIX/include/$header"; then continue; fi
    # Twice, for its guard.
    printf '#include <%s>\n#include <%s>\ntypedef int not_empty;\n' "$header" "$header" >"use-${header##*/}"
    expect 0 "${@:2}" -Wall -Wextra -pedantic -Werror -fsyntax-only "use-${header##*/}"
    found=$((found + 1))
  done < <(find "$PREFIX/include" -name "$1" -printf '%P\n')
  [ "$found" -gt 0 ] || fail "no header matches $1"
}
define each_c_header_compiles_alone each_alone '*.h' oshcc -std=c11 -x c
define each_c_header_compiles_alone_as_cxx each_alone '*.h' oshc++ -std=c++11 -x c++
define each_cxx_header_compiles_alone each_alone '*.hpp' oshc++ -std=c++20 -x c++
define openshmem_compiles_as_c99 each_alone pshmem.h oshcc -std=c99 -x c

test_every_public_header_is_installed() {
  local header
  while read -r header; do
    if [[ $header == systole/private/* ]]; then
      [ ! -e "$PREFIX/include/$header" ] || fail "$header is installed"
    else
      [ -e "$PREFIX/include/$header" ] || ! is_built mpi || fail "$header is not installed"
    fi
  done < <(find "$SOURCE/../include" -name '*.h' -printf '%P\n' -o -name '*.hpp' -printf '%P\n')
}

# The copy cannot see the rest of the tree.
test_a_bundled_component_builds_against_the_install_alone() {
  cp "$SOURCE"/../components/staging/*.?pp .
  LIMIT=150 expect 0 c++ -std=c++20 -shared -fPIC -fvisibility=hidden -Wl,--no-undefined \
    -DSTAGING_NAME=outside -I"$PREFIX/include" ./*.cpp -o mca_outside.so
  export SYSTOLE_MCA_{rma,atomic,channel,coll}=basic,outside SYSTOLE_MCA_device=basic
  expect 0 oshrun -n 2 --mca base_component_path "$PWD" --mca base_verbose 1 \
    "$PREFIX/libexec/systole/device-suite" rma atomics
  outcome rma outside 50 "serves device memory"
}

test_the_flags_for_shmem4py_compile() {
  local flags
  expect 0 env PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" pkg-config --cflags systole-shmem4py
  read -ra flags <out
  # The first and the last, so that a broken continuation line shows.
  cat >use.c <<-'END'
	#include <shmem.h>
	_Static_assert(PySHMEM_HAVE_SHMEM_CTX_INVALID && PySHMEM_HAVE_shmem_wait_test_many, "");
	END
  expect 0 oshcc -Wall -Wextra -Werror -fsyntax-only "${flags[@]}" use.c
}

test_cmake_builds_a_project() {
  command -v cmake >/dev/null || skip "cmake is missing"
  expect 0 cmake -S "$SOURCE/outside" -B . -DCMAKE_PREFIX_PATH="$PREFIX"
  expect 0 cmake --build . --target all run
  count 2 out "checks passed"
  is_built mpi || return 0
  # In this order, it works only with libsystole-mpi before MPI's library.
  quick_open_mpi
  among 0 0 oshrun -n 2 ./orders shmem mpi
  count 2 out "checks passed"
}

# documented TOOL: its page and its --help list the same options.
documented() {
  local page=$PREFIX/share/man/man1/$1.1
  [ -e "$page" ] || fail "$1 has no manual page"
  if grep -q '^\.so ' "$page"; then page=$PREFIX/share/man/$(cut -d' ' -f2 "$page"); fi
  sed -n '/^\.SH OPTIONS/,/^\.SH/ { /^\.TP/ { n; s/\\-/-/g; p } }' "$page" | cut -d' ' -f2 | sort >paged
  expect 0 "$1" --help
  awk '/^  -/ { print $1 }' out | sort >helped
  has helped --help
  diff paged helped >out || fail "the page (<) and --help (>) differ"
  command -v groff >/dev/null || return 0
  expect 0 groff -man -ww -z "$page"
  [ ! -s err ] || fail "groff complains"
}
for tool in "$PREFIX"/bin/{osh,systole_,systole-bench}*; do
  tool=${tool##*/}
  define "$(tr +- x_ <<<"$tool")_has_a_page_and_help" documented "$tool"
done

test_the_source_folder_is_refused_as_the_prefix() {
  expect 1 "$SOURCE/../configure" --prefix="$SOURCE/.."
  has err "is the source folder; choose another"
}

test_the_tarball_has_every_file() {
  [ -e "$SOURCE/../.git" ] || skip "this is not a git checkout"
  [ -e "$BIN/distributed" ] || skip "only make check lists the tarball's files"
  git -C "$SOURCE/.." -c safe.directory='*' ls-files -- ':!.ci' ':!.git*' | sort >tracked
  has tracked configure.ac
  sort "$BIN/distributed" | comm -23 tracked - >out
  [ ! -s out ] || fail "add these to EXTRA_DIST, in etc/package.am"
}
