// Puts and gets on the checked path: through the winning rma module.
#pragma once

#include <systole/shmem/types.h>

namespace systole {

enum class Blocking : bool { kNo, kYes };

void checked_put(void* dest, const void* source, size_t bytes, int pe, shmem_ctx_t ctx,
                 const char* function, Blocking blocking);
void checked_get(void* dest, const void* source, size_t bytes, int pe, shmem_ctx_t ctx,
                 const char* function, Blocking blocking);

// Within this PE, to memory of any kind. Complete on return.
void copy_from_host(const char* function, void* dest, const void* source, size_t bytes);

struct Signal {
  uint64_t* address;
  uint64_t value;
  int op;
  Blocking blocking = Blocking::kYes;
};

void checked_put_signal(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        size_t bytes, const Signal& signal, int pe);

// In elements, as the user gave them.
struct Strides {
  ptrdiff_t dst;
  ptrdiff_t sst;
  size_t block;
  size_t blocks;
  size_t element_size;
};

void checked_put_blocks(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        const Strides& strides, int pe);
void checked_get_blocks(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        const Strides& strides, int pe);

// The bytes from the first element to the end of the last; ends the job if the stride is too small.
size_t extent(const char* function, const char* name, ptrdiff_t stride, const Strides& strides);

}  // namespace systole
