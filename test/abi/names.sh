#!/usr/bin/env bash
# names.sh PREFIX: the parameters, their choices and the options that users can type. Each line starts
# with the file under PREFIX that brings the name, as not every build has them all.
set -euo pipefail
cd "$1"
{
  bin/systole_info --param all --parsable | awk -F: '
    function file(name, part) {
      if (split(name, part, "_") == 1 || part[1] == "base") return "lib/libsystole.so"
      return "lib/systole/mca_" part[2] ".so"
    }
    $3 == "type" { print file($2), $2 }
    $3 == "type" && sub(/^enumeration \(/, "", $4) {
      for (n = split($4, word, /[, )]+/); --n;) print file($2), $2 "=" word[n]
    }
    $3 == "old_names" { for (n = split($4, word, /[, ]+/); n; --n) print file($2), word[n] }'
  for tool in bin/{osh*,systole_*,systole-bench}; do
    "$tool" --help | awk -v tool="$tool" '/^  -/ { print tool, $1 }'
  done
} | LC_ALL=C sort
