// The routines of prt.h that make an array, fill it, set it up and run it.
#include "framework/diag/messages.hpp"
#include "runtime/core/process.hpp"
#include "runtime/dataflow/graph.hpp"
#include "runtime/dataflow/run.hpp"

using namespace systole;
using namespace systole::prt;

namespace {

Array& array_of(const char* function, prt_vsa_t* vsa) {
  if (vsa == nullptr) fail(function, "the array is NULL");
  return *vsa;
}

Array& unrun(const char* function, prt_vsa_t* vsa) {
  if (array_of(function, vsa).run) {
    fail(function, vsa->running ? "the array is running" : "the array has run; make a new one");
  }
  return *vsa;
}

prt_vsa_t* new_array(const char* function, shmem_team_t handle, int threads, int devices,
                     void* global_store, prt_vdp_mapping_function_t mapping) {
  // Only one thread at a time calls the components, so a lower level than MULTIPLE will do.
  if (process.runtime == nullptr) initialize_implicitly(function, SHMEM_THREAD_SERIALIZED);
  const Runtime& runtime = running(function);
  const Team& team = runtime.teams().get(function, handle);
  const int64_t workers = int64_t{threads} + devices;
  if (threads < 0 || devices < 0 || workers == 0 || workers * team.view.size > INT_MAX) {
    fail(function, "an array cannot have ", threads, " threads and ", devices,
         " devices in each process");
  }
  if (devices > 0 && devices > systole_device_count()) {
    fail(function, "num_devices is ", devices, ", but the device component ",
         systole_device_component(), " has ", systole_device_count(), " in this process");
  }
  if (mapping == nullptr) fail(function, "the mapping function is NULL");
  return new Array{.team = handle,
                   .rank = team.view.rank,
                   .size = team.view.size,
                   .threads = threads,
                   .devices = devices,
                   .global_store = global_store,
                   .mapping = mapping,
                   .high_water = static_cast<int32_t>(runtime.catalog().dataflow_high_water()),
                   .balances = runtime.parameter("base_dataflow_balance") != 0};
}

}  // namespace

prt_vsa_t* prt_vsa_new(int num_threads, int num_devices, void* global_store,
                       prt_vdp_mapping_function_t mapping) {
  return new_array(__func__, SHMEM_TEAM_WORLD, num_threads, num_devices, global_store, mapping);
}

prt_vsa_t* prt_vsa_new_on_team(shmem_team_t team, int num_threads, int num_devices,
                               void* global_store, prt_vdp_mapping_function_t mapping) {
  return new_array(__func__, team, num_threads, num_devices, global_store, mapping);
}

void prt_vsa_delete(prt_vsa_t* vsa) {
  if (vsa != nullptr && vsa->running) fail(__func__, "the array is running");
  delete vsa;
}

void prt_vsa_retire(prt_vsa_t* vsa) {
  if (vsa != nullptr && vsa->run && !vsa->running) vsa->outstanding = vsa->run->depot.references();
  if (vsa == nullptr || vsa->outstanding == 0) return prt_vsa_delete(vsa);
  for (Vdp* vdp : vsa->vdps.all()) vdp->release = Vdp::Release::kOfRetiredArray;
}

void prt_vsa_vdp_insert(prt_vsa_t* vsa, prt_vdp_t* vdp) {
  Array& array = unrun(__func__, vsa);
  Vdp& self = vdp_of(__func__, vdp);
  if (self.place >= 0) fail(__func__, self.text(), " is in an array already");
  const Place place = array.place_of(__func__, self.tuple);
  if (place.rank != array.rank) {
    Vdp::destroy(&self);
    return;
  }
  if (!array.vdps.add(&self)) {
    fail(__func__, self.text(), " is a duplicate: the array already has a VDP with this tuple");
  }
  self.place = place.worker;
  self.location = place.worker < array.threads ? PRT_LOCATION_HOST : PRT_LOCATION_DEVICE;
  self.global_store = array.global_store;
}

prt_vdp_t* prt_vsa_vdp_find(prt_vsa_t* vsa, const int* tuple) {
  if (tuple == nullptr) fail(__func__, "the tuple is NULL");
  return array_of(__func__, vsa).vdps.find(tuple);
}

void prt_vsa_config_set(prt_vsa_t* vsa, prt_config_param_t param, prt_config_value_t value) {
  Array& array = unrun(__func__, vsa);
  if (param == PRT_VDP_SCHEDULING &&
      (value == PRT_VDP_SCHEDULING_LAZY || value == PRT_VDP_SCHEDULING_AGGRESSIVE)) {
    array.aggressive = value == PRT_VDP_SCHEDULING_AGGRESSIVE;
  } else if (param == PRT_SVG_TRACING &&
             (value == PRT_SVG_TRACING_ON || value == PRT_SVG_TRACING_OFF)) {
    array.traced = value == PRT_SVG_TRACING_ON;
  } else if (param == PRT_BALANCE && (value == PRT_BALANCE_ON || value == PRT_BALANCE_OFF)) {
    array.balances = value == PRT_BALANCE_ON;
  } else {
    fail(__func__, "parameter ", param, " with value ", value,
         " is neither PRT_VDP_SCHEDULING with ..._LAZY or ..._AGGRESSIVE, nor PRT_SVG_TRACING "
         "or PRT_BALANCE with ..._ON or ..._OFF");
  }
}

void prt_vsa_svg_file_set(prt_vsa_t* vsa, const char* path) {
  Array& array = unrun(__func__, vsa);
  if (path == nullptr || *path == '\0') fail(__func__, "the path is empty");
  array.svg_file = path;
  array.traced = true;
}

void prt_vsa_high_water_set(prt_vsa_t* vsa, size_t bytes) {
  Array& array = unrun(__func__, vsa);
  if (bytes < Catalog::kLeastHighWater || bytes > Catalog::kMostHighWater) {
    fail(__func__, bytes, " bytes is not between ", Catalog::kLeastHighWater, " and ",
         Catalog::kMostHighWater);
  }
  array.high_water = static_cast<int32_t>(bytes);
}

void prt_vsa_thread_warmup_func_set(prt_vsa_t* vsa, void (*function)()) {
  unrun(__func__, vsa).thread_warmup = function;
}

void prt_vsa_device_warmup_func_set(prt_vsa_t* vsa, void (*function)()) {
  unrun(__func__, vsa).device_warmup = function;
}

void prt_vsa_graph_write(prt_vsa_t* vsa, const char* path) {
  const Array& array = array_of(__func__, vsa);
  if (array.running) fail(__func__, "the array is running");
  if (path == nullptr) fail(__func__, "the path is NULL");
  write_graph(array, Group(__func__, running(__func__).teams().get(__func__, array.team)), path);
}

double prt_vsa_run(prt_vsa_t* vsa) {
  Array& array = unrun(__func__, vsa);
  Runtime& runtime = running(__func__);
  try {
    array.running = true;
    ++process.running_arrays;
    array.run = std::make_unique<Run>(array, runtime, runtime.teams().get(__func__, array.team));
    const double seconds = array.run->execute();
    --process.running_arrays;
    array.running = false;
    return seconds;
  } catch (const std::exception& error) {
    fail(__func__, std::string(error.what()));
  }
}

const char* prt_vsa_cancelled(prt_vsa_t* vsa) {
  const Array& array = array_of(__func__, vsa);
  return array.cancelled ? array.cancelled->c_str() : nullptr;
}
