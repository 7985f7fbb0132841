# shellcheck shell=bash
# Reading many C++ files as one unit, for clang-tidy, whose time goes to the standard headers.
# Files are named from the top of the checkout.

is_program() { grep -q '^int main(' "$1"; }

# The #defines with which a file configures its headers.
leading_defines() { tac "$1" | sed -n '/^#include/,$ { /^#define/p }' | tac; }

# C is quick as it is. The files that define a component's tables all use the same names. A program
# that adds to a namespace, or has C symbols, cannot be moved into a namespace of its own. CUDA's
# headers may be missing.
stands_alone() {
  [[ $1 == *.c || $1 == */front.cpp ]] || grep -q ' kModule = \|^#include <cuda' "$1" ||
    { is_program "$1" && grep -qE '^(namespace \w|extern "C")' "$1"; }
}

# units FILE...: prints a line for each unit, the largest first: its files.
units() {
  local file key
  local -A members=() bytes=()
  for file in "$@"; do
    key="${file%/*} $(leading_defines "$file")"
    if stands_alone "$file"; then key=$file; fi
    members[$key]+=" $file"
    bytes[$key]=$((${bytes[$key]:-0} + $(stat -c %s "$file")))
  done
  for key in "${!members[@]}"; do echo "${bytes[$key]}${members[$key]}"; done | sort -rn | cut -d' ' -f2-
}

# Prints a header that holds the files. A program goes in a namespace of its own, after its headers.
header_for() {
  local file n=0
  echo "// NOLINTBEGIN"
  for file in "$@"; do
    leading_defines "$file"
    if is_program "$file"; then
      grep -E '^#(include|if|elif|else|endif)' "$file" || true
      printf 'namespace program%d {\n#include "%s"\n}\n' $((n += 1)) "$PWD/$file"
    else
      printf '#include "%s"\n' "$PWD/$file"
    fi
    sed -n 's/^#define \(\w*\).*/#undef \1/p' "$file"
  done
  echo "// NOLINTEND"
}
