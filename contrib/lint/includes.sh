#!/usr/bin/env bash
# includes.sh FILE...: checks that includes point one way. Runs at the top of the checkout.
#
#   runtime -> framework -> include
#   components/NAME -> its own folder, the headers in components and components/sched,
#                      include/systole/mca and what that includes
set -euo pipefail

# The tables pass on a context's options, whose names are in shmem/types.h.
tables=$(cc -MM -MG -Iinclude include/systole/mca/*.h include/systole/shmem/types.h |
  grep -o 'include/[^ ]*' | sort -u | paste -sd'|')'|include/systole/mca/support/.*'
shared='components/(sched/)?[^/]*\.hpp'

# Sets `allowed` to a pattern for what the file may include.
rule_for() {
  case $1 in
    include/*) allowed='include/.*' ;;
    components/*/*) allowed="$(cut -d/ -f1,2 <<<"$1")/.*|$shared|$tables" ;;
    components/*) allowed="$shared|$tables" ;;
    framework/*) allowed='(framework|include)/.*' ;;
    runtime/*) allowed='(runtime|framework|include)/.*' ;;
    # Applications and examples are written as a user would write them.
    contrib/*) allowed='(contrib|include)/.*' ;;
    *) allowed='.*' ;;
  esac
}

status=0
while IFS=: read -r file line text; do
  [[ $text =~ ([\"\<])(.*)[\"\>] ]]
  name=${BASH_REMATCH[2]}
  places=("$name" "include/$name")
  if [ "${BASH_REMATCH[1]}" = '"' ]; then places=("${file%/*}/$name" "${places[@]}"); fi
  for target in "${places[@]}"; do
    [ -f "$target" ] || continue
    if [[ $target == *./* || $target == /* ]]; then target=$(realpath --relative-to=. "$target"); fi
    rule_for "$file"
    if [[ ! $target =~ ^($allowed)$ ]]; then
      echo "$file:$line: error: it may not include $target (see docs/architecture.md)"
      status=1
    fi
    break
  done
done < <(grep -HnoE '^\s*#\s*include\s*["<][^">]*[">]' -- "$@")
exit "$status"
