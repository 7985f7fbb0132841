# shellcheck shell=bash
# systole-graph: its answers, and the files that it reads.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs on_one_cpu '.*'

# answer PES ARGUMENT...: prints what does not depend on the PEs or on the vertices' names.
answer() {
  expect 0 oshrun -n "$1" systole-graph "${@:2}" >&2
  grep -E '^(vertices|edges|reached|depth|components|largest_component|result) ' out | xargs
}

# A star of 40 with a tail of 60, a path of 30, a pair and a loop; one edge comes twice more.
edges() {
  awk 'BEGIN { for (i = 1; i <= 40; i++) print 0, i
               for (i = 40; i < 100; i++) print i + 1, i
               for (i = 101; i < 130; i++) print i, i + 1
               print 131, 132; print 132, 131; print 131, 132; print 133, 133 }'
}
known="vertices 134 edges 130 reached 101 depth 61 components 4 largest_component 101 result correct"

test_files_as_people_have_them() {
  edges >plain
  awk '{ print $1 + 1 "\t" $2 + 1 }' plain | sed '1i # From\tTo' >from_one
  awk '{ printf "%d000000007 , %d000000007,0.5\n", $1 + 1, $2 + 1 }' plain | sed '1i source,target,weight' >gaps
  sed 's/$/\r/; 1s/^/\xef\xbb\xbf/; 50a % a comment\r\n\r' plain >windows
  tr '\n' '\r' <plain >old_mac
  head -c -1 plain >no_last_newline
  sed -E 's/([0-9]+) ([0-9]+)/"\1";"\2"/; $a ;' plain >quoted
  awk '{ printf "%.18e %.18e\n", $1, $2 }' plain >numpy
  iconv -f UTF-8 -t UTF-16 <gaps >utf16
  awk 'BEGIN { print "%%MatrixMarket matrix coordinate real general\n% note\n\n200 200 133" }
       { print $1 + 1, $2 + 1, -1.5 }' plain >matrix
  local file pes
  for file in plain from_one gaps windows old_mac no_last_newline quoted numpy utf16 matrix; do
    for pes in 1 3; do
      [ "$(answer "$pes" "$file" --repeat 1)" = "$known" ] || fail "$file on $pes PEs"
    done
  done
  has err "reading the graph" "searching"
  [[ $(answer 7 plain --root 101 --quiet) == *"reached 30 depth 29 "* ]] || fail "--root"
  [ ! -s err ] || fail "--quiet shows progress"
  echo 1 2 >tiny
  [[ $(answer 7 tiny) == "vertices 2 edges 1 "* ]] || fail "more PEs than bytes"
}

test_a_generated_graph_is_the_same_on_any_pes() {
  local one
  one=$(answer 1 --scale 11)
  [[ $one == *"result correct" && $one == "$(answer 3 --scale 11)" ]] || fail "not $one"
  [ "$one" != "$(answer 1 --scale 11 --seed 2)" ] || fail "the seed has no effect"
  grep -qE '^traversed_edges_per_second [1-9]' out || fail "no rate"
  over ucx
  among 2 0 oshrun -n 4 --host h1:2,h2:2 systole-graph --scale 11
  has out "$(grep -oE 'edges [0-9]+' <<<"$one")" "result correct"
}

refuses() {
  expect 2 oshrun -n 3 systole-graph --quiet "${@:2}"
  has err "$1"
  [ "$(wc -l <err)" = 1 ] || fail "not exactly one line"
}

test_bad_input_is_named() {
  edges | sed '1i # comment' | sed '100s/.*/7 x\x1b/; 130s/.*/oops/' >bad
  refuses "bad:100: expected two vertex ids from 0 to 9223372036854775807, not '7 x?'" bad
  local line
  for line in 5 '-1 2' '1,,2' '1.5 2' '1 99999999999999999999'; do
    printf '1 2\n%s\n' "$line" >bad
    refuses "bad:2: " bad
  done
  printf '%%%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n1 2\n' >short
  refuses "promises 2 entries, but it has 1" short
  echo 0 1 >>short
  refuses "short:4: expected two vertex ids from 1 to 3" short
  sed -i 's/^3 3/3 4/' short
  refuses "3 x 4, not square" short
  edges | gzip >packed
  refuses "compressed" packed
  echo '# nothing' >none
  refuses "no edges" none
  refuses "No such file" missing
  refuses "not a regular file" .
  edges >plain
  refuses "--root 500 is on no edge" plain --root 500
}

# A mailbox that loses items makes a wrong tree or wrong labels.
test_the_checks_notice_lost_items() {
  cat >lose.c <<-'END'
	#define _GNU_SOURCE
	#define SYSTOLE_NO_INLINE
	#include <dlfcn.h>
	#include <stdlib.h>
	#include <systole/mailbox.h>
	static void ignore(const void* items, size_t count, void* user) {}
	systole_mailbox_t systole_mailbox_create(shmem_team_t team, size_t size, systole_mailbox_handler_t handler, void* user) {
	  static int made;
	  __typeof__(systole_mailbox_create)* real = dlsym(RTLD_NEXT, "systole_mailbox_create");
	  return real(team, size, ++made == atoi(getenv("LOSE")) ? ignore : handler, user);
	}
	END
  expect 0 cc -shared -fPIC -I"$PREFIX/include" lose.c -o lose.so
  local mailbox
  # The search's is the third, and the unions' the fifth.
  for mailbox in 3 5; do
    expect 1 oshrun -n 2 env LOSE=$mailbox LD_PRELOAD="$PWD/lose.so" systole-graph --scale 8 --repeat 1
    has out "result WRONG"
  done
}

test_the_tutorial_shows_its_search() {
  part() { sed -n '/^struct Tree/,/^}$/p' "$1"; }
  part "$SOURCE/../docs/tutorials/mailboxes.md" >shown
  has shown "visits.drain()"
  part "$SOURCE/../contrib/apps/graph/search.hpp" | diff shown - >out || fail "the two differ"
}
