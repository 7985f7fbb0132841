#include "client.hpp"

#include <pmix.h>
#include <pthread.h>
#include <systole/mca/support/thread.hpp>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <utility>

namespace pmix {
namespace {

// PMIx hands an event handler no argument of ours.
void (*lost_server)() = nullptr;

Error failure(const std::string& call, pmix_status_t status) {
  return Error(call + " failed: " + PMIx_Error_string(status));
}

void check(const char* call, pmix_status_t status) {
  if (status != PMIX_SUCCESS) throw failure(call, status);
}

pmix_proc_t proc_of(const std::string& nspace, pmix_rank_t rank) {
  pmix_proc_t proc{};
  nspace.copy(proc.nspace, PMIX_MAX_NSLEN);
  proc.rank = rank;
  return proc;
}

// These infos own no memory, so they need no destructor.
pmix_info_t info_of(const char* key, pmix_data_type_t type) {
  pmix_info_t info{};
  std::string_view(key).copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = type;
  return info;
}

pmix_info_t flag(const char* key) {
  pmix_info_t info = info_of(key, PMIX_BOOL);
  info.value.data.flag = true;
  return info;
}

struct ReleaseValue {
  void operator()(pmix_value_t* value) const { PMIX_VALUE_RELEASE(value); }
};
using Value = std::unique_ptr<pmix_value_t, ReleaseValue>;

// Null unless the launcher has provided the key, with this type.
Value job_info(const pmix_proc_t& proc, const char* key, pmix_data_type_t type) {
  const pmix_info_t here_only = flag(PMIX_IMMEDIATE);
  pmix_value_t* found = nullptr;
  if (PMIx_Get(&proc, key, &here_only, 1, &found) != PMIX_SUCCESS) return nullptr;
  Value value(found);
  return value && value->type == type ? std::move(value) : nullptr;
}

// A nonblocking call's arguments and result. The callback frees it, so a caller may stop waiting.
template <class Result>
struct Call {
  std::promise<Result> result;
  pmix_proc_t proc{};
  std::array<pmix_info_t, 1> infos{};
  std::string text;

  static std::unique_ptr<Call> take(void* argument) {
    return std::unique_ptr<Call>(static_cast<Call*>(argument));
  }
};
using PlainCall = Call<void>;
using GetCall = Call<std::optional<std::string>>;

void on_done(pmix_status_t status, void* argument) {
  const auto call = PlainCall::take(argument);
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) {
    call->result.set_value();
  } else {
    call->result.set_exception(std::make_exception_ptr(
        failure("waiting for the other PEs, of which one may have exited,", status)));
  }
}

void on_get(pmix_status_t status, pmix_value_t* value, void* argument) {
  const auto call = GetCall::take(argument);
  if (status == PMIX_SUCCESS && value != nullptr && value->type == PMIX_BYTE_OBJECT) {
    call->result.set_value(std::string(value->data.bo.bytes, value->data.bo.size));
  } else {
    call->result.set_value(std::nullopt);
  }
}

void on_lost_connection(size_t /*handler*/, pmix_status_t /*code*/, const pmix_proc_t* /*source*/,
                        pmix_info_t* /*infos*/, size_t /*n_infos*/, pmix_info_t* /*results*/,
                        size_t /*n_results*/, pmix_event_notification_cbfunc_fn_t done,
                        void* argument) {
  lost_server();
  if (done != nullptr) done(PMIX_SUCCESS, nullptr, 0, nullptr, nullptr, argument);
}

}  // namespace

Client::Client() {
  pmix_proc_t self{};
  {
    const HelperMask for_its_thread;
    check("PMIx_Init", PMIx_Init(&self, nullptr, 0));
  }
  nspace_ = self.nspace;
  pe_ = static_cast<int>(self.rank);

  const pmix_proc_t job = proc_of(nspace_, PMIX_RANK_WILDCARD);
  const Value size = job_info(job, PMIX_JOB_SIZE, PMIX_UINT32);
  const Value peers = job_info(job, PMIX_LOCAL_PEERS, PMIX_STRING);
  if (!size || !peers) throw Error("the PMIx server does not give the job's size and placement");
  n_pes_ = static_cast<int>(size->data.uint32);
  std::istringstream list(peers->data.string);
  for (int pe = 0; list >> pe; list.ignore()) locals_.push_back(pe);
  std::ranges::sort(locals_);
  if (!is_local(pe_)) throw Error("the PMIx server does not list this PE among those of its host");
}

void Client::on_lost_server(void (*function)()) {
  lost_server = function;
  pmix_status_t code = PMIX_ERR_LOST_CONNECTION;
  // Without a callback this blocks, and returns the handler's number.
  const pmix_status_t handler =
      PMIx_Register_event_handler(&code, 1, nullptr, 0, on_lost_connection, nullptr, nullptr);
  if (handler >= 0) handler_ = static_cast<size_t>(handler);
}

void Client::disconnect() {
  if (handler_) PMIx_Deregister_event_handler(*handler_, nullptr, nullptr);
  handler_.reset();
  PMIx_Finalize(nullptr, 0);
}

bool Client::is_local(int pe) const { return std::ranges::binary_search(locals_, pe); }

std::vector<int> Client::hosts() const {
  std::vector<int> hosts(static_cast<size_t>(n_pes_));
  // By name, because Open MPI 4 gives PMIX_NODEID only for this host's PEs.
  std::map<std::string, int> numbers;
  for (pmix_rank_t pe = 0; locals_.size() < hosts.size() && pe < hosts.size(); ++pe) {
    const Value host = job_info(proc_of(nspace_, pe), PMIX_HOSTNAME, PMIX_STRING);
    if (!host) {
      std::iota(hosts.begin(), hosts.end(), 0);
      break;
    }
    hosts[pe] = numbers.try_emplace(host->data.string, static_cast<int>(pe)).first->second;
  }
  return hosts;
}

std::string Client::name(int pe) const {
  const Value host =
      job_info(proc_of(nspace_, static_cast<pmix_rank_t>(pe)), PMIX_HOSTNAME, PMIX_STRING);
  return "PE " + std::to_string(pe) + (host ? std::string(" on ") + host->data.string : "");
}

void Client::put(const std::string& key, const std::string& value) const {
  pmix_value_t bytes{};
  bytes.type = PMIX_BYTE_OBJECT;
  bytes.data.bo = {.bytes = const_cast<char*>(value.data()), .size = value.size()};
  check("PMIx_Put", PMIx_Put(PMIX_GLOBAL, key.c_str(), &bytes));
  check("PMIx_Commit", PMIx_Commit());
}

std::future<std::optional<std::string>> Client::get(int pe, const std::string& key,
                                                    bool at_once) const {
  auto* call = new GetCall{.proc = proc_of(nspace_, static_cast<pmix_rank_t>(pe)),
                           .infos = {flag(PMIX_IMMEDIATE)},
                           .text = key};
  auto result = call->result.get_future();
  const pmix_status_t status =
      PMIx_Get_nb(&call->proc, call->text.c_str(), at_once ? call->infos.data() : nullptr,
                  at_once ? 1 : 0, on_get, call);
  if (status != PMIX_SUCCESS) on_get(status, nullptr, call);
  return result;
}

std::future<void> Client::collect() const {
  auto* call = new PlainCall{.proc = proc_of(nspace_, PMIX_RANK_WILDCARD),
                             .infos = {flag(PMIX_COLLECT_DATA)}};
  auto result = call->result.get_future();
  const pmix_status_t status = PMIx_Fence_nb(&call->proc, 1, call->infos.data(), 1, on_done, call);
  if (status != PMIX_SUCCESS) on_done(status, call);
  return result;
}

void Client::abort(int status) const noexcept {
  PMIx_Abort(status, "a PE has ended the job", nullptr, 0);
}

}  // namespace pmix
