#!/usr/bin/env bash
# compile-folder.sh OBJECT 'FILE...' COMPILER...: compiles the files under a folder to one object, in as
# few units as their names allow. The files are named from the top of the checkout.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=contrib/units.sh
. "$top/contrib/units.sh"
object=$1 compiler=("${@:3}") parts=()
read -ra files <<<"$2"
mkdir -p "$object.parts"

compile() {
  local part=$object.parts/${#parts[@]}
  (cd "$top" && header_for "$@") >"$part.cpp"
  "${compiler[@]}" -c "$part.cpp" -o "$part.o" && parts+=("$part.o")
}

while read -ra unit; do
  if ! compile "${unit[@]}" 2>/dev/null; then
    echo "note: these do not compile as one unit, which is slower: ${unit[*]}"
    for file in "${unit[@]}"; do compile "$file"; done
  fi
done < <(cd "$top" && units by_part "${files[@]}")
ld -r "${parts[@]}" -o "$object"
rm -r "$object.parts"
