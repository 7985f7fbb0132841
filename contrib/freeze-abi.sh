#!/usr/bin/env bash
# freeze-abi.sh [--force] PREFIX: records the plugin headers, symbols, parameters and options of the
# Systole in PREFIX under test/abi, where the tests hold later versions to them. Run it for each
# release. Without --force it refuses an install that breaks what is recorded already.
set -euo pipefail
force=false
if [ "${1-}" = --force ]; then force=true; shift; fi
[[ $# = 1 && -e $1/lib/libsystole.so ]] || { sed -n '2,4s/^# //p' "$0" >&2; exit 2; }
prefix=$(realpath "$1")
cd "$(dirname "$0")/../test/abi"

if ! $force; then
  ./layout.sh include "$prefix/include"
  for list in *.symbols; do
    library=$prefix/lib/${list%.symbols}.so
    if [ -e "$library" ] && grep -vxFf <(./symbols.sh "$library") "$list"; then
      echo "these are gone from $library" >&2
      exit 1
    fi
  done
  if grep -vxFf <(./names.sh "$prefix") names; then
    echo "these names are gone, or their components were not built" >&2
    exit 1
  fi
fi

rm -rf include
for header in "$prefix"/include/systole/mca/*.h; do
  cc -MM -MG -I"$prefix/include" "$header"
done | grep -oE 'include/systole/[a-z_/]+\.h' | sort -u | while read -r header; do
  install -D -m 644 "$prefix/$header" "$header"
done

for library in "$prefix"/lib/libsystole*.so; do
  ./symbols.sh "$library" >"$(basename "$library" .so).symbols"
done
./names.sh "$prefix" >names
git status --short .
echo "If the interface has changed since the last release, so must abi_version in Makefile.am."
