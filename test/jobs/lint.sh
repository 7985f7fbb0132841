# shellcheck shell=bash
# The linters find what is planted, wherever in a unit it is.

runs together '.*'

top=$SOURCE/..

# tidy STATUS FILE...
tidy() {
  command -v clang-tidy-19 >/dev/null || skip "clang-tidy-19 is missing"
  cp "$top/.clang-tidy" .
  JOBS=1 expect "$1" "$top/contrib/lint/tidy.sh" "${@:2}"
}

finds() { grep -q "$1:.*\[$2" out || fail "$2 was not found in $1"; }

test_each_file_of_a_unit_is_checked() {
  local name
  mkdir f
  printf '#pragma once\nnamespace n {\nint one();\n}\nint defined_here;\n' >f/n.hpp
  for name in a b c; do
    cat >"f/$name.cpp" <<-END
	#include "n.hpp"
	#include "n.hpp"
	using n::one;
	namespace alias_$name = n;
	bool $name(int x) { return x == x; }
	END
  done
  tidy 123 f/{a,b,c}.cpp
  finds n.hpp misc-definitions-in-headers
  for name in f/{a,b,c}.cpp; do
    finds "$name" misc-redundant-expression
    finds "$name" readability-duplicate-include
    finds "$name" misc-unused-using-decls
    finds "$name" misc-unused-alias-decls
  done
}

test_programs_share_a_unit() {
  mkdir f
  echo $'static int same() { return 0; }\nint main() { return same(); }' | tee f/{a,b}.cpp >f/c.cpp
  tidy 0 f/{a,b,c}.cpp
  [ ! -s out ] || fail "it said something"
  echo 'bool f(int x) { return x == x; }' >>f/a.cpp
  tidy 123 f/{a,b,c}.cpp
  finds f/a.cpp misc-redundant-expression
}

test_names_that_collide_are_linted_apart() {
  mkdir f
  echo 'static int same = 0;' | tee f/{a,b}.cpp >f/c.cpp
  tidy 0 f/{a,b,c}.cpp
  [ ! -s out ] || fail "it said something"
  echo 'bool f(int x) { return x == x; }' >>f/b.cpp
  echo 'int broken = ;' >>f/c.cpp
  tidy 123 f/{a,b,c}.cpp
  finds f/b.cpp misc-redundant-expression
  finds f/c.cpp clang-diagnostic-error
}

# includes STATUS FILE NAME
includes() {
  echo "#include $3" >"$2"
  expect "$1" "$top/contrib/lint/includes.sh" "$2"
  [ "$1" = 0 ] || has out "$2:1: error"
}

test_includes_point_one_way() {
  cp -R --no-preserve=mode "$top/include" .
  mkdir -p framework runtime components/{a,b}
  touch {framework,runtime,components{,/a,/b}}/x.hpp
  includes 0 runtime/y.cpp '"framework/x.hpp"'
  includes 0 components/a/y.cpp '<systole/mca/support/text.hpp>'
  includes 1 components/a/y.cpp '"../x.hpp"'
  includes 1 include/systole/mca/support/y.hpp '<systole/private/launch.h>'
  includes 0 components/a/y.cpp '<systole/mca/rma.h>'
  includes 1 framework/y.cpp '"runtime/x.hpp"'
  includes 1 framework/y.cpp '"../runtime/x.hpp"'
  includes 1 runtime/y.cpp '"components/a/x.hpp"'
  mkdir runtime/{host,memory}
  touch runtime/{host,memory}/x.hpp
  includes 0 runtime/memory/y.cpp '"runtime/host/x.hpp"'
  includes 1 runtime/host/y.cpp '"runtime/memory/x.hpp"'
  includes 1 include/y.h '"framework/x.hpp"'
  includes 1 components/a/y.cpp '"../b/x.hpp"'
  includes 1 components/a/y.cpp '"framework/x.hpp"'
  includes 1 components/a/y.cpp '<shmem.h>'
}

test_cycles_are_refused() {
  cp -R --no-preserve=mode "$top/include" .
  mkdir -p runtime/{a,b}
  touch runtime/{a,b}/{x,y}.hpp
  echo '#include "runtime/b/x.hpp"' >runtime/a/x.cpp
  echo '#include "runtime/a/x.hpp"' >runtime/a/y.hpp
  expect 0 "$top/contrib/lint/includes.sh" runtime/*/*

  echo '#include "runtime/a/y.hpp"' >runtime/b/y.cpp
  expect 1 "$top/contrib/lint/includes.sh" runtime/*/*
  has out "form a cycle" runtime/a/ runtime/b/

  rm runtime/b/y.cpp
  echo '#include "runtime/a/y.hpp"' >>runtime/a/x.cpp
  expect 1 "$top/contrib/lint/includes.sh" runtime/*/*
  has out "form a cycle" runtime/a/x runtime/a/y
}
