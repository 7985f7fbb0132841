/* without_cma forbidden|absent|read_only COMMAND...: runs the command as under a kernel that
 * forbids cross-memory attach, as containers and Yama do, that was built without it, or that
 * forbids only process_vm_writev. Exits with 77 if it cannot. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char** argv) {
  CHECK(argc > 2);
  const int error = strcmp(argv[1], "absent") == 0 ? ENOSYS : EPERM;
  const int may_read = strcmp(argv[1], "read_only") == 0;
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, may_read ? 1 : 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error)};
  const struct sock_fprog filter = {.len = sizeof steps / sizeof *steps, .filter = steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    printf("cannot filter system calls: %s\n", strerror(errno));
    return 77;
  }
  CHECK(process_vm_writev(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == error);
  CHECK((process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) == 0) == may_read);
  execvp(argv[2], argv + 2);
  CHECK_THAT(0, "cannot run %s: %s", argv[2], strerror(errno));
}
