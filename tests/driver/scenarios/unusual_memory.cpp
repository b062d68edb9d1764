// Memory that is not there yet, or not all there, and that is sound all the same.

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "driver/scenarios/scenario.hpp"

namespace scenarios {
namespace {

CORRECT(mapping_grows_while_a_part_is_registered_and_afterwards, SUCCESS) {
  CUcontext context = new_context();
  char* buffer = on_host(4 * kMiB);
  must(cuMemHostRegister(buffer + kMiB, kMiB, 0));
  int policy = MPOL_DEFAULT;
  syscall(SYS_get_mempolicy, &policy, nullptr, 0, buffer + kMiB, MPOL_F_ADDR);
  expect(policy == MPOL_DEFAULT);
  must(cuCtxDestroy(context));
  expect(mremap(buffer, 4 * kMiB, 64 * kMiB, MREMAP_MAYMOVE) != MAP_FAILED);
  return CUDA_SUCCESS;
}

CORRECT(program_sets_the_policy_of_registered_memory, SUCCESS) {
  char* buffer = on_host(kMiB);
  must(cuMemHostRegister(buffer, kMiB, 0));
  syscall(SYS_mbind, buffer, kMiB, MPOL_DEFAULT, nullptr, 0, 0);
  return cuMemcpyHtoD(on_device(kMiB), buffer, kMiB);
}

// Where the kernel has no userfaultfd, the pages are plain zeros.
char* filled_on_demand() {
  constexpr int kUserModeOnly = 1;
  const int file = memfd_create("on demand", 0);
  expect(ftruncate(file, kMiB) == 0);
  void* buffer = mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const auto requests = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | kUserModeOnly));
  uffdio_api api{UFFD_API};
  uffdio_register range{{address_of(buffer), kMiB}, UFFDIO_REGISTER_MODE_MISSING};
  expect(requests < 0 ||
         (ioctl(requests, UFFDIO_API, &api) == 0 && ioctl(requests, UFFDIO_REGISTER, &range) == 0));
  std::thread([requests, page = on_host(kPage)] {
    for (uffd_msg request{}; read(requests, &request, sizeof request) > 0;) {
      uffdio_copy answer{request.arg.pagefault.address / kPage * kPage, address_of(page), kPage};
      ioctl(requests, UFFDIO_COPY, &answer);
    }
  }).detach();
  return static_cast<char*>(buffer);
}

CORRECT(userfaultfd_supplies_both_sides_of_a_copy, SUCCESS) {
  const CUdeviceptr block = on_device(kMiB);
  must(cuMemcpyHtoD(block, filled_on_demand(), kMiB));
  return cuMemcpyDtoH(filled_on_demand(), block, kMiB);
}

// store_at(base, offset); maybe_load(pointer, wanted), which follows the pointer only if that is wanted; and
// load_some(pointer, count), in which that many threads follow it.
constexpr char kIndirectKernels[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry store_at(.param .u64 base, .param .u32 offset) {
  .reg .b64 %a<4>; .reg .b32 %i;
  ld.param.u64 %a1, [base]; ld.param.u32 %i, [offset]; cvt.u64.u32 %a2, %i; add.s64 %a3, %a1, %a2;
  st.u32 [%a3], %i; ret;
}
.visible .entry maybe_load(.param .u64 pointer, .param .u32 wanted) {
  .reg .b64 %a; .reg .b32 %v<3>; .reg .pred %no;
  ld.param.u64 %a, [pointer]; ld.param.u32 %v1, [wanted]; setp.eq.u32 %no, %v1, 0; @%no bra done;
  ld.volatile.u32 %v2, [%a];
done: ret;
}
.visible .entry load_some(.param .u64 pointer, .param .u32 count) {
  .reg .b64 %a; .reg .b32 %v<4>; .reg .pred %past;
  ld.param.u64 %a, [pointer]; ld.param.u32 %v1, [count]; mov.u32 %v2, %tid.x; setp.ge.s32 %past, %v2, %v1;
  @%past ret;
  ld.volatile.u32 %v3, [%a]; ret;
}
)";

CUresult launch_indirect(const char* name, CUdeviceptr pointer, unsigned number) {
  void* arguments[] = {&pointer, &number};
  return launch(function(name, load(kIndirectKernels)), arguments);
}

CORRECT(sparse_array_starts_in_a_part_that_is_unmapped, SUCCESS) {
  const CUdeviceptr base = mapped_on_device();
  must(cuMemUnmap(base, 2 * kMiB));
  must(launch_indirect("store_at", base, 2 * kMiB));
  return cuCtxSynchronize();
}

MISTAKE(sparse_array_has_nothing_mapped, "argument-freed", SUCCESS, "by cuMemUnmap") {
  const CUdeviceptr base = mapped_on_device();
  must(cuMemUnmap(base, 4 * kMiB));
  return launch_indirect("store_at", base, 0);
}

CORRECT(host_pointer_is_switched_off_by_another_argument, SUCCESS) {
  must(launch_indirect("maybe_load", address_of(on_host(kPage)), 0));
  return cuCtxSynchronize();
}

CORRECT(host_pointer_goes_with_a_count_of_zero, SUCCESS) {
  must(launch_indirect("load_some", address_of(on_host(kPage)), 0));
  return cuCtxSynchronize();
}

MISTAKE(host_pointer_goes_with_a_count_of_one, "argument-host-memory", SUCCESS, "argument 1 of") {
  return launch_indirect("load_some", address_of(on_host(kPage)), 1);
}

}  // namespace
}  // namespace scenarios
