#!/usr/bin/env bash
# release-check.sh [distcheck|clang|bare]...: the checks that are too slow for every change. Each
# starts from a fresh clone of the last commit, in build/release. The default is all three.
#
#   distcheck  the tarball builds, passes, installs and uninstalls, also with DESTDIR
#   clang      the clone builds with Clang, file by file, without a warning
#   bare       the tarball builds with the headers of every optional package hidden
#
# The last two run the demo from a fresh prefix, and again after moving that. CXXFLAGS=-O0 is
# quicker. MATCH chooses the tests that each runs (default: a sample), and JOBS goes to make.
set -euo pipefail
# shellcheck source=contrib/setup.sh
. "$(dirname "$0")/setup.sh"

sample='^(unit|params|install|packaging|oshcc)/|^(shmem|coll|ucx|mpi)/.*(defaults|locks|reinit)_on_2'
make=(make -j"${JOBS:-$(nproc)}" --no-print-directory SANITIZERS= "MATCH=${MATCH:-$sample}")

# configure SOURCE [ARGUMENT]...: leaves the shell in the build folder.
configure() {
  mkdir -p "$work/$1/build/release"
  cd "$work/$1/build/release"
  ../../configure --quiet --enable-werror --prefix="$work/prefix" "${@:2}"
}

build_and_try() {
  "${make[@]}"
  "${make[@]}" check
  "${make[@]}" install >"$work/install.log"
  # The install must not need the build.
  "${make[@]}" distclean >/dev/null
  "$root/contrib/try-install.sh" "$work/prefix/bin"
  mv "$work/prefix" "$work/moved"
  "$root/contrib/try-install.sh" "$work/moved/bin"
}

check_distcheck() {
  configure clone
  "${make[@]}" distcheck DISTCHECK_CONFIGURE_FLAGS=--enable-werror
}

check_clang() {
  # Clang 19 finds deprecated calls within std::stable_sort of GCC 12's library.
  configure clone CC=clang-19 CXX=clang++-19 CPPFLAGS=-Wno-error=deprecated-declarations
  build_and_try
}

check_bare() {
  configure clone
  "${make[@]}" dist
  mkdir "$work/tarball"
  tar --extract --file systole-*.tar.gz --directory "$work/tarball" --strip-components=1
  unshare --mount --map-root-user "$root/contrib/release-check.sh" --hiding "$work"
}

# In a mount namespace of its own, so no other process misses what it hides.
check_hiding() {
  local file
  echo '#error this package is absent' >"$work/absent"
  dpkg-query --listfiles "${optional_packages[@]}" | grep -E '\.(h|hpp|pc)$' |
    while read -r file; do mount --bind "$work/absent" "$file"; done
  # CUDA is not a Debian package.
  configure tarball --without-cuda
  build_and_try
  if compgen -G "$work/moved/lib/systole/impl_*"; then
    echo "A package was found although it was hidden." >&2
    exit 1
  fi
}

if [ "${1-}" = --hiding ]; then
  work=$2
  check_hiding
  exit
fi

[ $# -gt 0 ] || set -- distcheck clang bare
for step in "$@"; do
  [[ $step =~ ^(distcheck|clang|bare)$ ]] || { sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2; exit 2; }
done
need git "${build_packages[@]}" "${test_packages[@]}"
for step in "$@"; do
  echo "==== $step"
  work=$root/build/release/$step
  # A distcheck that failed leaves folders that are read-only.
  [ ! -e "$work" ] || { chmod -R u+w "$work" && rm -rf "$work"; }
  git clone --quiet "file://$root" "$work/clone"
  "$work/clone/autogen.sh"
  "check_$step"
done
echo "==== passed: $*"
