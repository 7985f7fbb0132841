#!/usr/bin/env bash
# plan-units.sh SOURCE: run by configure in the build folder. Writes a GNUmakefile that includes the
# Makefile, and compiles the files that one target has in one folder as a unit, in less than half
# the time. The rule for a unit's last file does that, with a header that holds the others.
set -euo pipefail
source=$(cd "$1" && pwd)
build=$PWD
# shellcheck source=contrib/units.sh
. "$source/contrib/units.sh"

# A line for each target: its name and its objects.
targets=$(sed -n 's/^am_\(\w*\)_OBJECTS =.*/\1/p' Makefile | xargs)
listing=$({
  sed -n '/^all:/q; p' Makefile
  # shellcheck disable=SC2016 # make expands it
  printf '$(foreach t,%s,$(info $t $(am_$t_OBJECTS)))\nlisting: ;@:\n' "$targets"
} | MAKEFLAGS='' "${MAKE:-make}" --no-print-directory -f - listing)
shared=$(tr -s ' ' '\n' <<<"$listing" | sort | uniq -d)

cd "$source"
mkdir -p "$build/.units"
{
  echo "# Written by contrib/plan-units.sh."
  while read -r target objects; do
    declare -A object_of=()
    for object in $objects; do
      name=${object##*/}
      name=${name#*-} # less the prefix of a target with flags of its own
      file=${object%/*}/${name%.*}.cpp
      # The OpenSHMEM routines are long enough to be units by themselves.
      if [[ -f $file && $'\n'$shared$'\n' != *$'\n'$object$'\n'* ]] && ! is_program "$file" &&
        ! grep -q '^#include "runtime/shmem/define.hpp"' "$file"; then
        object_of[$file]=$object
      fi
    done
    [ ${#object_of[@]} -gt 1 ] || continue
    mapfile -t files < <(printf '%s\n' "${!object_of[@]}" | sort)
    joined=()
    while read -ra unit; do
      [ ${#unit[@]} -gt 1 ] || continue
      leader=${object_of[${unit[-1]}]}
      unset 'unit[-1]'
      header=.units/${leader//\//_}.hpp
      text=$(header_for "${unit[@]}")
      # Left alone if it is the same, so that nothing is compiled again.
      cmp -s - "$build/$header" <<<"$text" || echo "$text" >"$build/$header"
      echo "$leader: override CPPFLAGS += -include $header -Wno-subobject-linkage -Wno-unknown-warning-option"
      echo "$leader: $header"
      for file in "${unit[@]}"; do joined+=("${object_of[$file]}"); done
    done < <(units by_folder "${files[@]}")
    echo "override ${target}_OBJECTS = \$(filter-out ${joined[*]},\$(am_${target}_OBJECTS))"
  done <<<"$listing"
  cat <<-'END'
	include Makefile
	.DEFAULT_GOAL := all
	GNUmakefile: Makefile
	END
  # shellcheck disable=SC2016 # make expands it
  printf '\t@MAKE="%s" $(srcdir)/contrib/plan-units.sh $(srcdir)\n' "${MAKE:-make}"
} >"$build/GNUmakefile.new"
mv "$build/GNUmakefile.new" "$build/GNUmakefile"
