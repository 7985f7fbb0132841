# shellcheck shell=bash
# Each Catch2 case in unit/ is a test.

runs together '.*'

if [ -x "$BIN/unit" ]; then
  while read -r name; do
    eval "test_$name() { expect 0 \"\$BIN/unit\" $name; has out 'All tests passed'; }"
  done < <(sed -n 's/^TEST_CASE("\(.*\)").*/\1/p' "$SOURCE"/unit/{,*/}*.cpp)
else
  test_all() { skip "Catch2 was not found when configure ran"; }
fi
