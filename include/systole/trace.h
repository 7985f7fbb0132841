/* Named regions, which a program adds to the timeline of base_trace. */
#ifndef SYSTOLE_TRACE_H
#define SYSTOLE_TRACE_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A thread's regions nest, and each ends on the thread that began it. The name is copied. While
 * regions are not traced, and before shmem_init, these only count. */
void systole_region_begin(const char* name);
void systole_region_end(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}

namespace systole {

/* A region for the life of the object. */
class Region {
 public:
  explicit Region(const char* name) { systole_region_begin(name); }
  ~Region() { systole_region_end(); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
};

}  // namespace systole
#endif

#endif
