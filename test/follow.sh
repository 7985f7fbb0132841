#!/usr/bin/env bash
# follow.sh PAGE: does in the current folder what a page of the manual tells its reader to do, and
# fails where the outcome is not the one shown. It acts on three kinds of fenced block:
#
#   LANGUAGE FILE  is saved as the file
#   diff FILE      changes the file; each part between `@@` lines must fit it in one place
#   console        lines that start with "$ " are run, all in one shell, and must print the lines
#                  below them, where "..." stands for any text within a line. A command must
#                  succeed unless the next is `echo $?`.
set -u -o pipefail
page=$1
number=0 commands=0 status=0

oshcc() { command oshcc -Wall -Wextra -Werror "$@"; }
oshc++() { command oshc++ -Wall -Wextra -Werror "$@"; }

refuse() {
  printf '%s\n' "$page:$number: $1" "${@:2}"
  exit 1
}

# replace FILE OLD NEW: whole lines.
replace() {
  local text old=$'\n'$2
  text=$'\n'$(<"$1")$'\n'
  [[ $text == *"$old"* && ${text#*"$old"} != *"$old"* ]] ||
    refuse "$1 does not have these lines in exactly one place:" "$2"
  text=${text%%"$old"*}$'\n'$3${text#*"$old"}
  printf %s "${text:1}" >"$1"
}

# change FILE LINE...
change() {
  local line old='' new=''
  for line in "${@:2}" @@; do
    case $line in
      @@*) replace "$1" "$old" "$new"; old='' new='' ;;
      -*) old+=${line:1}$'\n' ;;
      +*) new+=${line:1}$'\n' ;;
      *) old+=${line:1}$'\n' new+=${line:1}$'\n' ;;
    esac
  done
}

# Which PE is the first with an error, and how many join it in time, is a race.
steady() { sed -E 's/^(systole: error on PE) [0-9]+/\1/; s/ \(the same on .*\)$//' <<<"$1"; }

# matches TEXT SHOWN
matches() {
  local pattern
  pattern=$(steady "$2" | sed -e 's/[][\\.*+?$^(){}|]/\\&/g' -e 's/\\\.\\\.\\\./[^[:cntrl:]]*/g')
  [[ $(steady "$1") =~ ^$pattern$ ]]
}

# obey COMMAND SHOWN NEXT-LINE
obey() {
  (exit "$status")
  eval "$1" >"$printed" 2>&1 </dev/null
  status=$?
  commands=$((commands + 1))
  matches "$(<"$printed")" "$2" || refuse "$1" "--- printed" "$(<"$printed")" "--- and the page shows" "$2"
  [[ $status = 0 || $3 = '$ echo $?' ]] || refuse "$1" "exited with $status"
}

# converse LINE...
converse() {
  local line typed='' shown=''
  for line in "$@" '$ '; do
    if [[ $line == '$ '* ]]; then
      [ -z "$typed" ] || obey "$typed" "$shown" "$line"
      typed=${line:2} shown=''
    else
      shown+=$line$'\n'
    fi
  done
}

printed=$(mktemp)
trap 'rm -f "$printed"' EXIT
mapfile -t lines <"$page"
inside=false
for line in "${lines[@]}"; do
  number=$((number + 1))
  if [[ $line != '```'* ]]; then
    block+=("$line")
  elif ! $inside; then
    inside=true block=()
    read -r language file <<<"${line:3}"
  else
    inside=false
    case $language/$file in
      console/) converse "${block[@]}" ;;
      diff/?*) change "$file" "${block[@]}" ;;
      */?*) printf '%s\n' "${block[@]}" >"$file" ;;
    esac
  fi
done
[ "$commands" -gt 0 ] || refuse "the page has no command"
