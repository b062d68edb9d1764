#include "findings/cuda_errors.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace rollcage::findings {
namespace {

constexpr CudaError kCudaErrors[] = {
    {1, "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue", "invalid argument",
     "host-range-invalid device-range-invalid device-memory-freed copy-direction pinned-memory-freed "
     "launch-arguments-invalid launch-buffer-size launch-dimensions shared-memory-limit graph-destroyed "
     "pool-destroyed handle-destroyed driver-defect call-failed",
     "The call rejected one of its arguments, and does not say which. Most often that is a pointer or size "
     "that does not fit a live allocation, or a launch with an empty grid or too much shared memory."},
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "out of memory",
     "out-of-memory local-memory-reserved local-memory-too-large huge-frame",
     "There was no room for an allocation, a new context or a module. A launch can fail so too, since the "
     "driver reserves a kernel's local memory for every thread that the GPU can hold. Other processes count. "
     "Frameworks meet this error on purpose, free their caches and try again."},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError", "initialization error",
     "use-after-fork",
     "CUDA has not been started in this process, or cannot be. The usual cause is a child that was forked "
     "after its parent had used CUDA, such as a worker of a data loader; start such workers with spawn."},
    {4, "CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading", "driver shutting down", "",
     "The call came while the process was exiting, after CUDA had shut down. It comes from destructors of "
     "global objects, and as a rule does no harm."},
    {9, "", "cudaErrorInvalidConfiguration", "invalid configuration argument",
     "launch-dimensions shared-memory-limit",
     "The launch's grid or block has a dimension that is zero or larger than the device allows. A grid that "
     "is computed from an empty array is the common case."},
    {13, "", "cudaErrorInvalidSymbol", "invalid device symbol", "",
     "The runtime does not know the __device__ or __constant__ variable. Pass the variable itself, not its "
     "name or its device address, and check that its code was built for this GPU."},
    {21, "", "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy", "copy-direction",
     "The kind given to a copy is not one of the cudaMemcpyKind values that this call takes."},
    {34, "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary", "CUDA driver is a stub library", "",
     "The libcuda that was loaded is the toolkit's stub, which is only for linking. Take the stubs folder "
     "out of LD_LIBRARY_PATH."},
    {35, "", "cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version",
     "",
     "The driver is missing, or is older than the program's CUDA runtime needs. In a container it may not "
     "have been passed in. `rollcage doctor` shows the driver and the clients that are installed."},
    {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "cudaErrorCallRequiresNewerDriver",
     "API call is not supported in the installed CUDA driver", "",
     "The runtime has this function, but the installed driver is too old for it."},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable",
     "CUDA-capable device(s) is/are busy or unavailable", "",
     "The GPU takes no new context. It may be in exclusive mode and held by another process, or be waiting "
     "for a reset."},
    {98, "", "cudaErrorInvalidDeviceFunction", "invalid device function", "no-code-for-gpu",
     "What was launched or asked about is not a kernel that the runtime has loaded. It may have been built "
     "for other GPUs, or with a toolkit that does not match the runtime."},
    {100, "CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice", "no CUDA-capable device is detected", "",
     "The driver sees no GPU. Check CUDA_VISIBLE_DEVICES, and in a container or a batch job that a GPU was "
     "asked for."},
    {101, "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice", "invalid device ordinal", "call-failed",
     "There is no device of that number. Devices are counted from 0 among those in CUDA_VISIBLE_DEVICES, so "
     "a job's global rank is often too large."},
    {200, "CUDA_ERROR_INVALID_IMAGE", "cudaErrorInvalidKernelImage", "device kernel image is invalid",
     "image-truncated no-code-for-gpu",
     "The bytes given as a module are not a cubin or fatbin that this driver can load. They may be cut "
     "short, or come from a much newer toolkit."},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized", "invalid device context",
     "no-context context-destroyed numba-context-argument pycuda-pool-no-context",
     "The calling thread has no current context, or the one that was passed is not a context. Each new "
     "thread starts with none."},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice",
     "no kernel image is available for execution on the device", "no-code-for-gpu",
     "The program or library holds neither machine code for this GPU's architecture nor PTX that could be "
     "compiled for it. Install or make a build that includes the architecture."},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorECCUncorrectable", "uncorrectable ECC error encountered",
     "device-fault",
     "The GPU's memory has an error that could not be corrected. This is a fault of the hardware, not of the "
     "program; look for Xid lines in the kernel's log.",
     true},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "cudaErrorPeerAccessUnsupported",
     "peer access is not supported between these two devices", "",
     "These two GPUs cannot reach each other's memory directly. Copies between them still work, through the "
     "host."},
    {218, "CUDA_ERROR_INVALID_PTX", "cudaErrorInvalidPtx", "a PTX JIT compilation failed",
     "compiler-crashed compile-timed-out long-identifier long-path ptx-unterminated parameter-limit",
     "The driver could not compile the PTX that it was given. The reason is in the JIT's error log, and "
     "`rollcage check` finds the known defects in a file."},
    {220, "CUDA_ERROR_NVLINK_UNCORRECTABLE", "cudaErrorNvlinkUncorrectable",
     "uncorrectable NVLink error detected during the execution", "device-fault",
     "A link between GPUs had an error that could not be corrected. This is a fault of the hardware or the "
     "fabric; look for Xid lines in the kernel's log.",
     true},
    {221, "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", "cudaErrorJitCompilerNotFound",
     "PTX JIT compiler library not found", "",
     "The driver needs its PTX compiler, libnvidia-ptxjitcompiler, and cannot load it. The driver is "
     "installed, or passed into the container, only in part."},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cudaErrorUnsupportedPtxVersion",
     "the provided PTX was compiled with an unsupported toolchain", "ptx-too-new",
     "The PTX was made by a toolkit newer than the driver. Update the driver, use an older toolkit, or build "
     "machine code for this GPU."},
    {226, "CUDA_ERROR_CONTAINED", "cudaErrorContained",
     "Invalid access of peer GPU memory over nvlink or a hardware error", "device-fault",
     "The GPU stopped this process's work after a bad access to another GPU's memory, or after an error of "
     "the hardware. A peer process that has died or freed the memory is one cause.",
     true},
    {304, "CUDA_ERROR_OPERATING_SYSTEM", "cudaErrorOperatingSystem",
     "OS call failed or operation not supported on this OS", "",
     "A system call that the driver made has failed. Limits on descriptors, locked memory or shared memory, "
     "and sandboxes, are the usual causes."},
    {400, "CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle", "invalid resource handle",
     "stream-destroyed event-destroyed module-unloaded function-unloaded link-destroyed handle-invalid "
     "wrong-context",
     "A stream, event, module or kernel has been destroyed, was never made, or belongs to another context or "
     "device than the current one."},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "cudaErrorIllegalState",
     "the operation cannot be performed in the present state", "call-failed",
     "The object is not in a state that allows the call, such as a stream that is told to end a capture that "
     "it has not begun."},
    {500, "CUDA_ERROR_NOT_FOUND", "cudaErrorSymbolNotFound", "named symbol not found", "kernel-not-found",
     "The module has no kernel or variable of that name. A C++ kernel goes by its mangled name unless it is "
     "declared extern \"C\". Libraries also look for optional names on purpose."},
    {600, "CUDA_ERROR_NOT_READY", "cudaErrorNotReady", "device not ready", "wait-stuck",
     "This is no failure: the stream or event that was queried still has work to do."},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", "an illegal memory access was encountered",
     "device-fault buffer-overrun argument-freed argument-host-memory",
     "A kernel read or wrote an address where the GPU has no memory: past the end of an array, in freed or "
     "host memory, or through a null pointer. Kernels run after their launch has returned, so the call that "
     "gets this error is usually innocent.",
     true},
    {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "cudaErrorLaunchOutOfResources",
     "too many resources requested for launch", "launch-dimensions launch-buffer-size shared-memory-limit",
     "A block of this size needs more registers than a multiprocessor has, or the arguments are not the size "
     "that the kernel takes. Try fewer threads in a block."},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "cudaErrorLaunchTimeout", "the launch timed out and was terminated",
     "device-fault wait-stuck",
     "A kernel ran longer than the system allows on a GPU that also drives a display, and was ended.", true},
    {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "cudaErrorPeerAccessAlreadyEnabled",
     "peer access is already enabled", "",
     "Access to that peer was turned on before. Libraries meet this on purpose, and it does no harm."},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "cudaErrorContextIsDestroyed", "context is destroyed",
     "context-destroyed stream-destroyed event-destroyed",
     "The current context, or the one that a stream or event belongs to, has been destroyed. cudaDeviceReset "
     "does that to everything that was made on the device."},
    {710, "CUDA_ERROR_ASSERT", "cudaErrorAssert", "device-side assert triggered", "device-fault",
     "An assert in a kernel failed, and its text was printed on stderr. In PyTorch that is most often an "
     "index out of range, such as a token beyond an embedding or a label beyond the classes. Kernels run "
     "after their launch has returned, so the call that gets this error is usually innocent.",
     true},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "cudaErrorHostMemoryAlreadyRegistered",
     "part or all of the requested memory range is already mapped", "registered-memory-replaced",
     "Some of that host memory is registered already. It may have been freed without being unregistered, and "
     "its address used again."},
    {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED", "cudaErrorHostMemoryNotRegistered",
     "pointer does not correspond to a registered memory region", "",
     "That address is not the start of a range of host memory that is registered now."},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "cudaErrorHardwareStackError", "hardware stack error",
     "device-fault huge-frame",
     "A kernel overran or damaged its call stack, as a rule by deep recursion or a write past a local array.",
     true},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "cudaErrorIllegalInstruction",
     "an illegal instruction was encountered", "device-fault",
     "A kernel ran an instruction that is not valid there. Causes include a bad function pointer, and "
     "barriers or tensor instructions used against their rules.",
     true},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "cudaErrorMisalignedAddress", "misaligned address", "device-fault",
     "A kernel accessed a value at an address that is not a multiple of its size. Look for a pointer cast to "
     "a wider type, such as float4, at an odd offset.",
     true},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "cudaErrorInvalidAddressSpace",
     "operation not supported on global/shared address space", "device-fault",
     "A kernel used an instruction on a kind of memory that it does not work on, such as an atomic operation "
     "on a local variable.",
     true},
    {718, "CUDA_ERROR_INVALID_PC", "cudaErrorInvalidPc", "invalid program counter", "device-fault",
     "A kernel jumped to an address that holds no code. Look for a function pointer or a virtual object that "
     "was made on the host.",
     true},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure", "unspecified launch failure",
     "device-fault kernel-timeout",
     "A kernel was stopped by a trap, or by a fault that has no code of its own. A wait also returns this "
     "when --kernel-timeout has ended its kernel.",
     true},
    {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE", "cudaErrorCooperativeLaunchTooLarge",
     "too many blocks in cooperative launch", "cooperative-grid-too-large",
     "All blocks of a cooperative launch must be on the GPU at once, and this grid has more than fit."},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "cudaErrorTensorMemoryLeak", "tensor memory not completely freed",
     "device-fault", "A kernel ended without freeing the tensor memory that it had allocated.", true},
    {800, "CUDA_ERROR_NOT_PERMITTED", "cudaErrorNotPermitted", "operation not permitted", "call-failed",
     "The call is not allowed here. CUDA may not be called from a stream's host callback, for example."},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported", "operation not supported", "call-failed",
     "This GPU, driver or system lacks the feature. Virtual GPUs, MIG and WSL each lack some."},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady", "system not yet initialized", "",
     "A service that the GPUs need is not running yet. On machines with NVSwitch that is the fabric "
     "manager."},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch",
     "system has unsupported display driver / cuda driver combination", "",
     "libcuda and the kernel's module come from different drivers. Restart after an update, and in a "
     "container look for a libcuda of its own, as in a compat folder."},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", "cudaErrorCompatNotSupportedOnDevice",
     "forward compatibility was attempted on non supported HW", "",
     "A newer libcuda from a compatibility package was loaded, and this GPU does not support that. Remove "
     "the compat folder from the library path, or update the driver."},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "cudaErrorStreamCaptureUnsupported",
     "operation not permitted when stream is capturing", "capture-invalidated",
     "The call cannot be made while a stream is being captured into a graph, and has broken the capture. "
     "Waits, queries, allocations and reading a value back are the usual ones, also on other threads."},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "cudaErrorStreamCaptureInvalidated",
     "operation failed due to a previous error during capture", "capture-invalidated",
     "An earlier call broke the capture of this graph. The call that gets this error is innocent."},
    {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE", "cudaErrorStreamCaptureMerge",
     "operation would result in a merge of separate capture sequences", "capture-invalidated",
     "A stream of one capture was made to wait for an event of another."},
    {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED", "cudaErrorStreamCaptureUnmatched",
     "capture was not ended in the same stream as it began", "",
     "A capture must be ended on the stream that began it."},
    {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED", "cudaErrorStreamCaptureUnjoined",
     "capturing stream has unjoined work", "",
     "Another stream joined the capture, and the first stream did not wait for it before the capture ended."},
    {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION", "cudaErrorStreamCaptureIsolation",
     "dependency created on uncaptured work in another stream", "capture-invalidated",
     "A stream that is being captured was made to wait for work from outside the capture."},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "cudaErrorStreamCaptureImplicit",
     "operation would make the legacy stream depend on a capturing blocking stream", "capture-invalidated",
     "The legacy default stream was used while a blocking stream was being captured. Give that work the "
     "captured stream."},
    {907, "CUDA_ERROR_CAPTURED_EVENT", "cudaErrorCapturedEvent",
     "operation not permitted on an event last recorded in a capturing stream", "capture-invalidated",
     "The event was last recorded during a capture, so it stands for no real work and cannot be queried, "
     "timed or waited for by the host."},
    {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "cudaErrorStreamCaptureWrongThread",
     "attempt to terminate a thread-local capture sequence from another thread", "capture-invalidated",
     "Unless its mode is relaxed, a capture must be ended by the thread that began it."},
    {910, "CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "cudaErrorGraphExecUpdateFailure",
     "the graph update was not performed", "",
     "The new graph differs from the executable one in more than an update can change. Instantiate it "
     "again."},
    {912, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "cudaErrorInvalidClusterSize",
     "a kernel launch error has occurred due to cluster misconfiguration", "call-failed",
     "The launch's cluster is larger than the GPU allows, or does not divide its grid."},
    {999, "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown", "unknown error", "call-failed",
     "The driver failed and gives no reason. At start-up, suspect the machine: a GPU that has failed, a "
     "suspend and resume, or the nvidia-uvm module. `rollcage doctor` tries the driver alone."},
};

// In lower case, with one space before and after each word, so that a search finds only whole words.
std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) || letter == '_' || letter == '-') {
      words += static_cast<char>(std::tolower(byte));
    } else if (words.back() != ' ') {
      words += ' ';
    }
  }
  return words.back() == ' ' ? words : words + ' ';
}

}  // namespace

std::span<const CudaError> cuda_errors() {
  return kCudaErrors;
}

const CudaError* find_cuda_error(std::string_view text) {
  const std::string words = spaced_words(text);
  const auto holds = [&](std::string_view part) {
    return !part.empty() && words.find(spaced_words(part)) != words.npos;
  };
  const bool several_words = std::ranges::count(words, ' ') > 2;
  const CudaError* quoted = nullptr;
  const CudaError* partly_quoted = nullptr;
  int partly = 0;
  for (const CudaError& error : kCudaErrors) {
    if (text == std::to_string(error.number) || holds(error.driver_name) || holds(error.runtime_name))
      return &error;
    // One message can be the start of another.
    if (holds(error.message) && (!quoted || error.message.size() > quoted->message.size())) quoted = &error;
    if (several_words && spaced_words(error.message).find(words) != words.npos) {
      partly_quoted = &error;
      ++partly;
    }
  }
  return quoted ? quoted : partly == 1 ? partly_quoted : nullptr;
}

}  // namespace rollcage::findings
