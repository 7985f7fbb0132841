#!/usr/bin/env bash
# links.sh PAGE...: each relative link in these Markdown pages leads to a file, and to a heading if it
# names one; and each page but the first is linked from another.
set -u
status=0
declare -A linked=()

without_code() { awk '/^```/ { inside = !inside; next } !inside' "$1"; }

# As GitHub makes them.
anchors() {
  without_code "$1" | sed -nE 's/^#+ +//p' | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-' |
    awk '{ print $0 (seen[$0]++ ? "-" seen[$0] - 1 : "") }'
}

complain() {
  echo "$*"
  status=1
}

for page in "$@"; do
  # shellcheck disable=SC2016 # a span of code
  while IFS='#' read -r path anchor; do
    target=$(dirname "$page")/${path:-${page##*/}}
    if [ ! -e "$target" ]; then
      complain "$page: there is no file $path"
      continue
    fi
    [ "$target" -ef "$page" ] || linked[$(realpath "$target")]=1
    if [ -n "$anchor" ] && ! anchors "$target" | grep -qxF -- "$anchor"; then
      complain "$page: there is no heading $path#$anchor"
    fi
  done < <(without_code "$page" | sed 's/`[^`]*`//g' | grep -oE '\]\([^):]+\)' | sed 's/^..//; s/.$//')
done
for page in "${@:2}"; do
  [ -n "${linked[$(realpath "$page")]-}" ] || complain "$page: no other page links to it"
done
exit "$status"
