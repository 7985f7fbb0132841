// systole/request.h.
#include "runtime/core/arguments.hpp"

using namespace systole;

void systole_wait(systole_request_t* request) {
  check_not_null(__func__, "the pointer to the request", request);
  if (*request == nullptr) return;
  running(__func__).requests().wait(Requests::get(__func__, *request));
  *request = nullptr;
}

int systole_test(systole_request_t* request) {
  check_not_null(__func__, "the pointer to the request", request);
  if (*request != nullptr &&
      !running(__func__).requests().test(Requests::get(__func__, *request))) {
    return 0;
  }
  *request = nullptr;
  return 1;
}

void systole_on_complete(systole_request_t request, void (*callback)(void*), void* argument) {
  Requests& requests = running(__func__).requests();
  if (callback == nullptr) fail(__func__, "the callback is NULL");
  requests.hand_over(Requests::get(__func__, request), callback, argument);
}

int systole_progress() { return running(__func__).progress().poll() ? 1 : 0; }
