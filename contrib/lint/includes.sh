#!/usr/bin/env bash
# includes.sh FILE...: checks that includes point one way. Runs at the top of the checkout.
#
#   runtime -> framework -> include, and within the first two as `layers` says
#   components/NAME -> its own folder, include/systole/mca and what that includes, and the private
#                      protocols
#
# Nor may the files named form a cycle: between folders, or between the modules (a header and its
# source) of framework and runtime. Tests, and the public headers, whose paths are fixed, are exempt.
set -euo pipefail

# The tables pass on a context's options, whose names are in shmem/types.h.
tables=$(cc -MM -MG -Iinclude include/systole/mca/*.h include/systole/shmem/types.h |
  grep -o 'include/[^ ]*' | sort -u | paste -sd'|')'|include/systole/(mca/support|private)/.*'

# Lowest first. A folder that is not here is above all that are, in its part of the tree.
layers=(framework/{util,diag,base} runtime/{host,memory,handles,debug,core})

# Sets `allowed` to a pattern for what the file may include.
rule_for() {
  case $1 in
    include/systole/mca/support/*) allowed=${tables/|private/} ;;
    include/*) allowed='include/.*' ;;
    components/*/*) allowed="$(cut -d/ -f1,2 <<<"$1")/.*|$tables" ;;
    components/*) allowed='nothing: each component has a folder' ;;
    framework/*) allowed='(framework|include)/.*' ;;
    runtime/engine/*) allowed="runtime/engine/.*|${tables/|private/}" ;;
    runtime/*) allowed='(runtime|framework|include)/.*' ;;
    # Applications and examples are written as a user would write them.
    contrib/*) allowed='(contrib|include)/.*' ;;
    *) allowed='.*' ;;
  esac
  local layer below='include/.*'
  for layer in "${layers[@]}"; do
    if [[ $layer == runtime/* ]]; then below+='|framework/.*'; fi
    below+="|$layer/.*"
    if [[ $1 == "$layer"/* ]]; then allowed=$below; fi
  done
}

status=0
edges=
while IFS=: read -r file line text; do
  [[ $text =~ ([\"\<])(.*)[\"\>] ]]
  name=${BASH_REMATCH[2]}
  places=("$name" "include/$name")
  if [ "${BASH_REMATCH[1]}" = '"' ]; then places=("${file%/*}/$name" "${places[@]}"); fi
  for target in "${places[@]}"; do
    [ -f "$target" ] || continue
    if [[ $target == *./* || $target == /* ]]; then target=$(realpath --relative-to=. "$target"); fi
    if [[ ! $file =~ ^(include|test)/ ]]; then edges+="${file%/*}/ ${target%/*}/"$'\n'; fi
    if [[ $file =~ ^(framework|runtime)/ ]]; then edges+="${file%.*} ${target%.*}"$'\n'; fi
    rule_for "$file"
    if [[ ! $target =~ ^($allowed)$ ]]; then
      echo "$file:$line: error: it may not include $target (see docs/architecture.md)"
      status=1
    fi
    break
  done
done < <(grep -HnoE '^\s*#\s*include\s*["<][^">]*[">]' -- "$@")
if ! cycles=$(tsort <<<"$edges" 2>&1 >/dev/null); then
  echo "error: includes form a cycle (see docs/architecture.md):"
  echo "$cycles"
  status=1
fi
exit "$status"
