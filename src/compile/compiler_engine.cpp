#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "compile/engine.hpp"
#include "formats/bytes.hpp"
#include "support/process.hpp"

namespace rollcage::compile {
namespace {

struct OutputName {
  Family family;
  std::string_view name;
};

// Logs first: asking for code that is not there can add to them.
constexpr OutputName kOutputNames[] = {
    {Family::nvvm, "ProgramLog"}, {Family::nvvm, "CompiledResult"}, {Family::nvrtc, "ProgramLog"},
    {Family::nvrtc, "PTX"},       {Family::nvrtc, "CUBIN"},         {Family::nvrtc, "LTOIR"},
    {Family::nvrtc, "NVVM"},      {Family::nvrtc, "OptiXIR"},       {Family::jitlink, "ErrorLog"},
    {Family::jitlink, "InfoLog"}, {Family::jitlink, "LinkedCubin"}, {Family::jitlink, "LinkedPtx"},
};

class CompilerEngine final : public Engine {
 public:
  CompilerEngine(Library library, const Job& job, std::function<bool()> cancelled)
      : library_(library), family_(job.compiler.family), abi_(job.abi), cancelled_(std::move(cancelled)) {}
  ~CompilerEngine() override {
    if (handle_) library_.call(symbol(family_ == Family::jitlink ? "Destroy" : "DestroyProgram"), &handle_);
  }

  void* handle() const override { return handle_; }

  Reply run(const JobCall& call) override {
    Reply reply{make(call)};
    // Only a linker has anything to say about its inputs as they are added.
    if (!handle_ || (family_ != Family::jitlink && call.step < Step::verify)) return reply;
    for (const auto& [family, name] : kOutputNames) {
      if (family != family_ || (!name.ends_with("Log") && !is_final(call.step))) continue;
      if (library_.find(symbol(fmt::format("Get{}", name))))
        reply.outputs.emplace(name, fetch_with_complaint(name));
    }
    if (family_ == Family::nvrtc) fetch_nvrtc_extras(reply);
    return reply;
  }

 private:
  // A stored job may meet a version that lacks the entry points which it was recorded with.
  std::string symbol(std::string_view function) const {
    std::string plain = fmt::format("{}{}", traits(family_).prefix, function);
    if (family_ != Family::jitlink) return plain;
    for (std::string name : {"__" + plain + "_" + abi_, plain, "__" + plain + "_13_0"}) {
      if (library_.find(name)) return name;
    }
    return "__" + plain + "_12_0";
  }

  int create_nvrtc_program(const std::string& function, const JobCall& call) {
    std::vector<const char*> headers;
    std::vector<const char*> names;
    for (size_t index = 1; index < call.inputs.size(); ++index) {
      headers.push_back(call.inputs[index].bytes.c_str());
      names.push_back(name_or_null(call.inputs[index]));
    }
    const Input& source = first_input(call);
    const int status = library_.call(function, &handle_, source.bytes.c_str(), name_or_null(source),
                                     headers.size(), headers.data(), names.data());
    if (cancelled_) library_.call("nvrtcSetFlowCallback", handle_, &is_cancelled, this);
    return status;
  }

  static int is_cancelled(void* engine, void*) { return static_cast<CompilerEngine*>(engine)->cancelled_(); }

  int make(const JobCall& call) {
    const std::string function = symbol(function_name(family_, call.step));
    std::vector<char*> options = support::exec_array(call.options);
    const size_t count = call.options.size();
    const Input& input = first_input(call);
    switch (call.step) {
      case Step::create:
        if (family_ == Family::nvrtc) return create_nvrtc_program(function, call);
        return library_.call(function, &handle_, count, options.data());
      case Step::add:
      case Step::add_lazily:
        if (family_ == Family::nvvm) {
          return library_.call(function, handle_, input.bytes.data(), input.bytes.size(),
                               name_or_null(input));
        }
        return library_.call(function, handle_, input.type, input.bytes.data(), input.bytes.size(),
                             name_or_null(input));
      case Step::add_file: return library_.call(function, handle_, input.type, name_or_null(input));
      case Step::name_expression:
        if (count > 0) expressions_.push_back(call.options[0]);
        return library_.call(function, handle_, options[0]);
      case Step::set_pch_heap:
        return set_pch_heap(count > 0 ? formats::leading_number(options[0]).value_or(0) : 0);
      default: return library_.call(function, handle_, count, options.data());
    }
  }

  // Setting it empties the heap, so a size that it already has is left alone.
  int set_pch_heap(size_t size) const {
    size_t current = 0;
    library_.call("nvrtcGetPCHHeapSize", &current);
    return current == size ? 0 : library_.call("nvrtcSetPCHHeapSize", size);
  }

  Output fetch(std::string_view name) const {
    constexpr char kUntouched = '\x7f';
    Output output;
    output.size_status = library_.call(symbol(fmt::format("Get{}Size", name)), handle_, &output.size);
    output.status = output.size_status;
    if (output.size_status != 0) return output;
    output.bytes.resize(output.size);
    output.bytes += kUntouched;
    output.status = library_.call(symbol(fmt::format("Get{}", name)), handle_, output.bytes.data());
    if (output.bytes.back() == kUntouched) output.bytes.pop_back();
    return output;
  }

  Output fetch_with_complaint(std::string_view name) const {
    if (name.ends_with("Log")) return fetch(name);
    const auto log = [&] { return std::string(formats::until_nul(fetch(traits(family_).error_log).bytes)); };
    const size_t before = log().size();
    Output output = fetch(name);
    if (output.status != 0) output.complaint = formats::slice(log(), before);
    return output;
  }

  void fetch_nvrtc_extras(Reply& reply) const {
    // The empty expression stands for any that was not added.
    std::vector<std::string> expressions = expressions_;
    expressions.emplace_back();
    for (const std::string& expression : expressions) {
      const char* lowered = nullptr;
      Output& output = reply.outputs["LoweredName " + expression];
      output.status = library_.call("nvrtcGetLoweredName", handle_, expression.c_str(), &lowered);
      if (output.status == 0 && lowered) output.bytes = lowered;
    }
    reply.outputs["PCHCreateStatus"].status = library_.call("nvrtcGetPCHCreateStatus", handle_);
    Output& heap = reply.outputs["PCHHeapSizeRequired"];
    heap.size_status = library_.call("nvrtcGetPCHHeapSizeRequired", handle_, &heap.size);
  }

  Library library_;
  Family family_;
  std::string abi_;
  std::function<bool()> cancelled_;
  void* handle_ = nullptr;
  std::vector<std::string> expressions_;
};

}  // namespace

bool is_sized_output(Family family, std::string_view name) {
  return std::ranges::any_of(
      kOutputNames, [&](const OutputName& known) { return known.family == family && known.name == name; });
}

std::unique_ptr<Engine> make_compiler_engine(Library library, const Job& job,
                                             std::function<bool()> cancelled) {
  return std::make_unique<CompilerEngine>(library, job, std::move(cancelled));
}

}  // namespace rollcage::compile
