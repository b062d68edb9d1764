#include "intercept/nccl/nccl.hpp"

#include <fmt/core.h>

#include "intercept/nccl/calls.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::nccl {
namespace {

// Each of these says what a function means. It is given the call, the library's own function and the
// arguments. A variant that takes a configuration has the same before it.

template <Operation What>
constexpr auto kReduces = [](NcclCall& call, auto real, const void* from, void* to, size_t count,
                             ncclDataType_t type, ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t stream,
                             auto... more) {
  call.communicate({What, comm, stream, count, type, -1, reduction});
  return real(from, to, count, type, reduction, comm, stream, more...);
};

constexpr auto kReducesToRoot = [](NcclCall& call, auto real, const void* from, void* to, size_t count,
                                   ncclDataType_t type, ncclRedOp_t reduction, int root, ncclComm_t comm,
                                   cudaStream_t stream, auto... more) {
  call.communicate({Operation::reduce, comm, stream, count, type, root, reduction});
  return real(from, to, count, type, reduction, root, comm, stream, more...);
};

template <Operation What>
constexpr auto kMoves = [](NcclCall& call, auto real, const void* from, void* to, size_t count,
                           ncclDataType_t type, ncclComm_t comm, cudaStream_t stream, auto... more) {
  call.communicate({What, comm, stream, count, type});
  return real(from, to, count, type, comm, stream, more...);
};

template <Operation What>
constexpr auto kMovesByRoot = [](NcclCall& call, auto real, const void* from, void* to, size_t count,
                                 ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream,
                                 auto... more) {
  call.communicate({What, comm, stream, count, type, root});
  return real(from, to, count, type, root, comm, stream, more...);
};

template <Operation What>
constexpr auto kHasOneBuffer = [](NcclCall& call, auto real, auto buffer, size_t count, ncclDataType_t type,
                                  int other, ncclComm_t comm, cudaStream_t stream) {
  call.communicate({What, comm, stream, count, type, other});
  return real(buffer, count, type, other, comm, stream);
};

constexpr auto kInits = [](NcclCall& call, auto real, ncclComm_t* made, int size, ncclUniqueId id, int rank,
                           auto... more) {
  call.begin_init(id, size, rank);
  return call.finish_init(real(made, size, id, rank, more...), made);
};

constexpr auto kInitsWithIds = [](NcclCall& call, auto real, ncclComm_t* made, int size, int rank, int count,
                                  ncclUniqueId* ids, ncclConfig_t* config) {
  if (ids && count > 0) call.begin_init(ids[0], size, rank);
  return call.finish_init(real(made, size, rank, count, ids, config), made);
};

constexpr auto kInitsAll = [](NcclCall& call, auto real, ncclComm_t* made, int count, const int* devices) {
  return call.finish_init_all(real(made, count, devices), {made, made && count > 0 ? size_t(count) : 0});
};

constexpr auto kSplits = [](NcclCall& call, auto real, ncclComm_t parent, int colour, int key,
                            ncclComm_t* made, ncclConfig_t* config) {
  call.begin_split(parent, colour);
  return call.finish_child(real(parent, colour, key, made, config), made);
};

constexpr auto kShrinks = [](NcclCall& call, auto real, ncclComm_t parent, int* excluded, int count,
                             ncclComm_t* made, ncclConfig_t* config, int flags) {
  call.begin_shrink(parent, {excluded, excluded && count > 0 ? size_t(count) : 0});
  return call.finish_child(real(parent, excluded, count, made, config, flags), made);
};

constexpr auto kEnds = [](NcclCall& call, auto real, ncclComm_t comm) {
  // Destroying waits for its work, and a rank may be stuck there.
  const auto result = real(comm);
  call.end_communicator(comm);
  return result;
};

constexpr auto kWaits = [](NcclCall& /*call*/, auto real, ncclComm_t comm) { return real(comm); };

constexpr auto kBeginsGroup = [](NcclCall& call, auto real) {
  call.begin_group();
  return real();
};

constexpr auto kEndsGroup = [](NcclCall& call, auto real, auto... simulation) {
  call.end_group(sizeof...(simulation) == 0);
  return call.finish_group(real(simulation...));
};

// Two frameworks may each bring their own.
constexpr size_t kLibraries = 2;
std::array<Questions, kLibraries> questions;

template <size_t Library, class Function, int Number, const auto& Meaning>
struct Hook;

// `Number` tells apart functions of one type.
template <size_t Library, class... Parameters, int Number, const auto& Meaning>
struct Hook<Library, ncclResult_t(Parameters...), Number, Meaning> {
  static void* install(const Export& called) {
    real = reinterpret_cast<decltype(real)>(called.real);
    entry = recorder::intern_entry(called.name, "", recorder::Role::plain,
                                   recorder::bits(recorder::Trait::of_nccl));
    return reinterpret_cast<void*>(run);
  }

  static ncclResult_t run(Parameters... arguments) {
    NcclCall call(entry, __builtin_dwarf_cfa(), questions[Library]);
    return Meaning(call, real, arguments...);
  }

  static inline ncclResult_t (*real)(Parameters...);
  static inline recorder::Ref entry;
};

// Programs poll this, and by it learn that a communicator which does not block is ready.
template <size_t Library>
struct PollHook {
  static ncclResult_t run(ncclComm_t comm, ncclResult_t* state) {
    const ncclResult_t result = real(comm, state);
    if (result == ncclSuccess && *state == ncclSuccess && Communicators::get().expects_any())
      Communicators::get().find(comm, questions[Library]);
    return result;
  }

  static inline decltype(&ncclCommGetAsyncError) real;
};

template <size_t Library>
void* hook_in(const Export& called) {
  const std::string_view name = called.name;
#define HOOK(function, meaning) \
  if (name == #function) return Hook<Library, decltype(function), __COUNTER__, meaning>::install(called)
#define COLLECTIVE(function, meaning) \
  HOOK(function, meaning);            \
  HOOK(function##Config, meaning)
  COLLECTIVE(ncclAllReduce, kReduces<Operation::all_reduce>);
  COLLECTIVE(ncclReduceScatter, kReduces<Operation::reduce_scatter>);
  COLLECTIVE(ncclReduce, kReducesToRoot);
  COLLECTIVE(ncclAllGather, kMoves<Operation::all_gather>);
  COLLECTIVE(ncclAlltoAll, kMoves<Operation::all_to_all>);
  COLLECTIVE(ncclBroadcast, kMovesByRoot<Operation::broadcast>);
  COLLECTIVE(ncclGather, kMovesByRoot<Operation::gather>);
  COLLECTIVE(ncclScatter, kMovesByRoot<Operation::scatter>);
  COLLECTIVE(ncclCommInitRank, kInits);
  HOOK(ncclBcast, kHasOneBuffer<Operation::broadcast>);
  HOOK(ncclSend, kHasOneBuffer<Operation::send>);
  HOOK(ncclRecv, kHasOneBuffer<Operation::receive>);
  HOOK(ncclCommInitRankScalable, kInitsWithIds);
  HOOK(ncclCommInitAll, kInitsAll);
  HOOK(ncclCommSplit, kSplits);
  HOOK(ncclCommShrink, kShrinks);
  HOOK(ncclCommFinalize, kWaits);
  HOOK(ncclCommDestroy, kEnds);
  HOOK(ncclCommAbort, kEnds);
  HOOK(ncclGroupStart, kBeginsGroup);
  HOOK(ncclGroupEnd, kEndsGroup);
  HOOK(ncclGroupSimulateEnd, kEndsGroup);
#undef COLLECTIVE
#undef HOOK
  if (name != "ncclCommGetAsyncError") return called.real;
  PollHook<Library>::real = reinterpret_cast<decltype(&ncclCommGetAsyncError)>(called.real);
  return reinterpret_cast<void*>(PollHook<Library>::run);
}

template <class Function>
void find_export(const LoadedLibrary& library, std::string_view name, Function& function) {
  for (const Export& known : std::span(library.exports, library.export_count)) {
    if (known.name == name) function = reinterpret_cast<Function>(known.real);
  }
}

}  // namespace

void* bind(Export& called) {
  static std::array<std::atomic<const LoadedLibrary*>, kLibraries> libraries;
  const LoadedLibrary& library = *called.library;
  decltype(&ncclGetVersion) get_version = nullptr;
  find_export(library, "ncclGetVersion", get_version);
  if (!get_version) return called.real;  // it is a plug-in
  if (int version = 0; get_version(&version) == ncclSuccess)
    recorder::note_fact("NCCL", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100));
  for (size_t index = 0; index < kLibraries; ++index) {
    const LoadedLibrary* holder = nullptr;
    if (!libraries[index].compare_exchange_strong(holder, &library) && holder != &library) continue;
    find_export(library, "ncclCommUserRank", questions[index].rank);
    find_export(library, "ncclCommCount", questions[index].size);
    return index == 0 ? hook_in<0>(called) : hook_in<1>(called);
  }
  recorder::own_recording().lacks_collectives = 1;
  return called.real;
}

}  // namespace rollcage::intercept::nccl
