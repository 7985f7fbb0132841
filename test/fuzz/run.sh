#!/usr/bin/env bash
# run.sh FUZZER FOLDER TARGET [LIBFUZZER OPTION]...: fuzzes one parser. FOLDER keeps the inputs that
# reached new code, for the next run, and any that fails.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
fuzzer=$1 corpus=$2/$3
export FUZZ_TARGET=$3
mkdir -p "$corpus"

# A seed is a line, in printf's notation.
n=0
while IFS= read -r seed; do
  n=$((n + 1))
  printf '%b' "$seed" >"$corpus/seed$n"
done <"$here/seeds/$FUZZ_TARGET"

# With fixed addresses, one seed gives one run.
fixed=()
if setarch -R true; then fixed=(setarch -R); fi
# No input of this length may take much time or memory. The parsers' warnings are not shown.
exec "${fixed[@]}" "$fuzzer" -max_len=4096 -timeout=30 -malloc_limit_mb=32 -close_fd_mask=2 \
  -dict="$here/words.dict" -artifact_prefix="$corpus-" -verbosity=0 -print_final_stats=1 \
  -print_funcs=0 "${@:4}" "$corpus"
