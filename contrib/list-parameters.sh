#!/usr/bin/env bash
# list-parameters.sh PREFIX [PAGE]: rewrites the lists at the end of docs/parameters.md, or of the
# given copy of it, from the Systole installed in PREFIX. The list of a component that this install
# lacks stays as it is.
set -euo pipefail
[[ $# -ge 1 && $# -le 2 && -x $1/bin/systole_info ]] || { sed -n '2,4s/^# //p' "$0" >&2; exit 2; }
bin=$1/bin
root=$(dirname "$0")/..
page=${2:-$root/docs/parameters.md}
marker='<!-- contrib/list-parameters.sh writes all that follows. -->'
grep -qxF "$marker" "$page" || { echo "$page lacks the line: $marker" >&2; exit 1; }
export LC_ALL=C
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The user's own settings stay out.
plainly() { env -i PATH="$PATH" LD_LIBRARY_PATH="${LD_LIBRARY_PATH-}" "$@"; }
plainly "$bin/systole_info" --mca base_component_path '' --param all --parsable >"$scratch/registry"

# rows OWNER: of "base", of "frameworks", or of a component. Defaults are shown as declared, so one
# that is worked out at the start reads the same on every machine. A long one would swamp its row.
rows() {
  awk -F: -v wanted="$1" '
    { text = $0; sub(/^[^:]*:[^:]*:[^:]*:/, "", text); gsub(/\|/, "\\|", text); field[$3] = text }
    $3 == "help" {
      owner = split($2, part, "_") == 1 ? "frameworks" : part[1] == "base" ? "base" : part[2]
      if (owner != wanted) next
      value = field["default"]
      if (field["type"] == "boolean") value = value ~ /^(0|false)$/ ? "false" : "true"
      if (length(value) > 24) value = "`systole_info` shows it"
      else if (value != "") value = "`" value "`"
      printf "| `%s` | %s | %s | %s |\n", $2, field["type"], value, text
    }' "$scratch/registry"
}

# section TITLE OWNER
section() {
  local found
  found=$(rows "$2")
  if [ -n "$found" ]; then
    printf '\n## %s\n\n| name | type | default | meaning |\n|---|---|---|---|\n%s\n' "$1" "$found"
  else
    awk -v title="## $1" '/^## / { kept = $0 == title; if (kept) print "\n" $0 "\n" } kept && /^\|/' "$page"
  fi
}

# What SHMEM_INFO prints, less the heap's size, which depends on the process's limits.
variables() {
  printf '#include <shmem.h>\nint main(void) { shmem_init(); }\n' |
    "$bin/oshcc" -x c - -o "$scratch/program"
  printf '\n## Variables of OpenSHMEM\n\n| name | meaning |\n|---|---|\n'
  plainly SHMEM_INFO=1 "$scratch/program" 2>&1 | awk '
    function flush() { sub(/ \(now .*\)$/, "", text); if (name) print "| `" name "` | " text " |"; name = "" }
    /^  SHMEM_/ { flush(); name = $1; $1 = ""; text = substr($0, 2); next }
    /^   / { $1 = $1; text = text " " $0; next }
    NR > 1 { flush(); print "\n" $0 }'
}

{
  awk -v marker="$marker" '{ print } $0 == marker { exit }' "$page"
  section "The runtime" base
  section "Choosing components" frameworks
  for folder in "$root"/components/*/; do
    name=$(basename "$folder")
    section "The $name component" "$name"
  done
  variables
} >"$scratch/page"
cat "$scratch/page" >"$page"
