#!/usr/bin/env bash
# tidy.sh FILE...: runs clang-tidy on C and C++ sources, named from the top of the checkout, with
# $JOBS runs at a time (default: one for each core).
#
# Most of a run on C++ goes to matching the standard headers, so the files of a folder are read
# as one unit. Those that do not compile together, as when they share a local name, go one by one.
set -euo pipefail
# shellcheck source=contrib/lint/units.sh
. "$(dirname "$0")/units.sh"

# tidy CHECKS FILE [COMPILER ARGUMENT]...: CHECKS amends those of .clang-tidy.
tidy() {
  # A template is then checked in the units that use it, which spares most of the standard library.
  local language=(-std=c++20 -fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20)
  if [[ $2 == *.c ]]; then language=(-std=gnu11); fi
  clang-tidy-19 --quiet --checks="$1" "$2" -- "${language[@]}" -ferror-limit=0 "${flags[@]}" "${@:3}" 2>&1 |
    { grep -v ' generated\.$' || true; }
}

# The last file is the main one, so that its folder's .clang-tidy applies.
tidy_unit() {
  [ $# -gt 1 ] || { tidy "" "$1"; return; }
  local others=("${@:1:$#-1}") output file status=0
  header_for "${others[@]}" >"$scratch/unit.hpp"
  output=$(tidy -bugprone-suspicious-include "${!#}" -iquote "${1%/*}" -include "$scratch/unit.hpp") ||
    status=1
  if [[ $output == *'[clang-diagnostic-error]'* ]]; then
    tidy_apart "$(grep -F '[clang-diagnostic-error]' <<<"$output")" "$@"
    return
  fi
  [ -z "$output" ] || echo "$output"
  # These two checks look only at the main file.
  for file in "${others[@]}"; do
    if grep -qE '^\s*(using [[:alnum:]_:]*::\w+[;,]|namespace \w+ =)' "$file"; then
      tidy '-*,misc-unused-using-decls,misc-unused-alias-decls' "$file" || status=1
    fi
  done
  return "$status"
}

# tidy_apart ERRORS FILE...: the files do not compile together. Those that the errors blame go alone.
tidy_apart() {
  local errors=$1 file blamed=() rest=() status=0
  for file in "${@:2}"; do
    if [[ $errors == *"$file:"* ]]; then blamed+=("$file"); else rest+=("$file"); fi
  done
  if [ ${#blamed[@]} = 0 ]; then blamed=("${rest[@]}") rest=(); fi
  for file in "${blamed[@]}"; do tidy_unit "$file" || status=1; done
  [ ${#rest[@]} = 0 ] || tidy_unit "${rest[@]}" || status=1
  return "$status"
}

if [ "${1-}" != --unit ]; then
  units "$@" | xargs --max-procs="${JOBS:-$(nproc)}" --max-lines=1 "$0" --unit
  exit
fi

read -ra flags <<<"-I. -Iinclude -DOMPI_SKIP_MPICXX \
$(pkg-config --cflags hwloc catch2 pmix ompi-c | sed 's/\(^\| \)-I/ -idirafter /g')"
for name in VERSION CC CXX BINDIR LIBDIR INCLUDEDIR SYSCONFDIR MPI_{CPPFLAGS,LIBS,CXX_LIBS}; do
  flags+=("-DSYSTOLE_$name=\"x\"")
done
nvcc=$(PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin command -v nvcc) || nvcc=
if [ -n "$nvcc" ]; then
  flags+=(-idirafter "$(dirname "$(realpath "$nvcc")")/../include")
elif grep -q '^#include <cuda' "${@:2}"; then
  echo "note: the CUDA toolkit is missing, so these are not linted: ${*:2}"
  exit
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tidy_unit "${@:2}"
