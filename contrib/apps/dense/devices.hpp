// Tiles that stay in device memory, multiplied on streams: by cuBLAS on a GPU, and by BLAS on a
// simulated device.
#pragma once

#include <systole/device.h>

#include <chrono>
#include <memory>

#include "contrib/apps/dense/cublas.hpp"

namespace dense {

class DeviceMultiplier final : public Multiplier {
 public:
  DeviceMultiplier(int devices, int tile) : devices_(devices) {
    for (int worker = 0; worker < devices; ++worker) {
      devices_[worker].number = prt_device_number(devices, worker);
    }
    for (int worker = 0; worker < devices; ++worker) {
      devices_[worker].stream = systole_stream_create(number(worker));
      if (systole_device_is_gpu() == 0) continue;
      const Current current(number(worker));
      devices_[worker].cublas = std::make_unique<Cublas>();
      // cuBLAS loads its kernels on first use.
      seconds_for_one_product(worker, tile, 1);
    }
  }

  ~DeviceMultiplier() override {
    for (size_t worker = 0; worker < devices_.size(); ++worker) {
      const Current current(number(static_cast<int>(worker)));
      devices_[worker].cublas.reset();
      systole_stream_destroy(devices_[worker].stream);
    }
  }

  double* place(std::vector<double>& tile, int worker) override {
    return placed_.emplace_back(upload(tile, worker)).get();
  }

  void fetch(std::vector<double>& tile, const double* placed, int worker) override {
    copy(worker, tile.data(), placed, tile.size());
  }

  void multiply(prt_vdp_t* vdp, int worker, const Product& product) override {
    start(worker, vdp->stream, product);
  }

  // The best time of one call for two whole matrices.
  double seconds_for_one_product(int worker, int size, uint64_t repeat) {
    const Current current(number(worker));
    const Tiling whole(size, size);
    std::vector<double> matrix(whole.doubles(size));
    // Random, because a GPU draws less power on zeros, and runs faster.
    whole.fill(matrix.data(), 0, 0, 1);
    const std::array operands{upload(matrix, worker), upload(matrix, worker),
                              upload(matrix, worker)};
    systole_stream_t stream = devices_[worker].stream;
    std::chrono::duration<double> best(INFINITY);
    for (uint64_t i = 0; i < repeat; ++i) {
      const auto begin = std::chrono::steady_clock::now();
      start(worker, systole_stream_native(stream),
            {size, size, size, whole.pitch, operands[0].get(), operands[1].get(), 0,
             operands[2].get()});
      systole_stream_wait(stream);
      best =
          std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - begin);
    }
    return best.count();
  }

 private:
  // cuBLAS wants its device to be the thread's.
  class Current {
   public:
    explicit Current(int device) { systole_device_select(device); }
    ~Current() { systole_device_select(previous_); }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    int previous_ = systole_device_selected();
  };

  struct Device {
    int number = 0;
    systole_stream_t stream = nullptr;  // for what happens outside a run
    std::unique_ptr<Cublas> cublas;
  };
  using Memory = std::unique_ptr<double, void (*)(void*)>;

  int number(int worker) const { return devices_[worker].number; }

  void copy(int worker, double* dest, const double* source, size_t count) {
    systole_stream_copy(devices_[worker].stream, dest, source, count * sizeof(double));
    systole_stream_wait(devices_[worker].stream);
  }

  Memory upload(const std::vector<double>& values, int worker) {
    Memory memory(
        static_cast<double*>(systole_device_alloc(number(worker), values.size() * sizeof(double))),
        systole_device_free);
    copy(worker, memory.get(), values.data(), values.size());
    return memory;
  }

  void start(int worker, void* native_stream, const Product& product) {
    if (devices_[worker].cublas) {
      devices_[worker].cublas->multiply(native_stream, product);
    } else {
      systole_stream_launch(static_cast<systole_stream_t>(native_stream), simulate, &product,
                            sizeof product);
    }
  }

  static void simulate(void* arguments) {
    const auto reach = [](const double* address) {
      return static_cast<double*>(systole_kernel_pointer(address));
    };
    Product product = *static_cast<Product*>(arguments);
    product.a = reach(product.a);
    product.b = reach(product.b);
    product.c = reach(product.c);
    product.on_host();
  }

  std::vector<Device> devices_;
  std::vector<Memory> placed_;
};

}  // namespace dense
