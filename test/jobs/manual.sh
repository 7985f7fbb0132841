# shellcheck shell=bash
# README.md and docs/: their programs, links and lists.

# shellcheck source=test/launchers.sh
. "$SOURCE/launchers.sh"

runs together '.*'

top=$SOURCE/..

# follows PAGE
follows() {
  ln -s "$top/contrib" .
  LIMIT=150 expect 0 "$SOURCE/follow.sh" "$1"
}
pages=$(cd "$top" && grep -rlx --include='*.md' '```console' README.md docs)
for page in $pages; do
  name=${page%.md}
  define "${name//[\/-]/_}_runs_as_shown" follows "$top/$page"
done

# strays SED-COMMAND TEXT: a page that is wrong in this way fails.
strays() {
  cat >page.md <<-'END'
	```sh a.sh
	echo one 1
	```
	```diff a.sh
	-echo one 1
	+echo two 2
	```
	```console
	$ sh a.sh
	two ...
	```
	END
  expect 0 "$SOURCE/follow.sh" page.md
  sed -i "$1" page.md
  expect 1 "$SOURCE/follow.sh" page.md
  has out "$2"
}
define other_output_is_noticed strays 's/^two/three/' "and the page shows"
define more_output_is_noticed strays 's/^+.*/&; echo 3/' "and the page shows"
define a_failed_command_is_noticed strays 's/^+.*/&; exit 3/' "exited with 3"
define a_change_that_does_not_fit_is_noticed strays 's/^-echo/-print/' "does not have these lines"

test_every_link_resolves() {
  local all
  mapfile -t all < <(find "$top/docs" -name '*.md')
  expect 0 "$SOURCE/links.sh" "$top/README.md" "${all[@]}"
}

test_a_broken_link_is_noticed() {
  printf '# A b.h\n[1](#a-bh) [2](#a-b) [3](gone.md)\n' >first.md
  touch second.md
  expect 1 "$SOURCE/links.sh" first.md second.md
  has out "no heading #a-b" "no file gone.md" "second.md: no other page"
  lacks out "#a-bh"
}

test_the_parameters_page_is_current() {
  local page=$top/docs/parameters.md
  # It must restore what this build has, and keep the lists of the components that it lacks.
  grep -vE '^\| .(base_|[a-z]+_basic_|SHMEM_)' "$page" >fresh.md
  expect 0 "$top/contrib/list-parameters.sh" "$PREFIX" fresh.md
  diff "$page" fresh.md >out ||
    fail "docs/parameters.md is stale; refresh it with: contrib/list-parameters.sh $PREFIX"
}
