// A server of descriptors and its client, driven in turn by one thread.
#include <fcntl.h>

#include <systole/private/passing.hpp>

#include "catch.hpp"

using namespace systole;

TEST_CASE("passing_needs_the_secret") {
  const auto server = passing::Server::open(passing::new_socket());
  REQUIRE(server);
  const Fd file(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Fd through = passing::new_socket();
  const auto ask = [&](const passing::Address& address) {
    return passing::ask(through.get(), address, 0, 7, [&](int) {
      server->serve([&](const passing::Request& request) {
        request.answer(request.question().pe, {file.get()});
      });
    });
  };

  for (size_t word = 0; word < server->address().secret.size(); ++word) {
    passing::Address guess = server->address();
    ++guess.secret.at(word);
    const passing::Answer answer = ask(guess);
    CHECK(answer.error == EPIPE);
    CHECK(answer.files.empty());
  }
  const passing::Answer answer = ask(server->address());
  CHECK(answer.value == 7);
  REQUIRE(answer.files.size() == 1);
  CHECK(FileId::of(answer.files[0].get()) == FileId::of(file.get()));
}
