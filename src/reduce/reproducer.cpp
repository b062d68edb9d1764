#include "reduce/reproducer.hpp"

#include <cuda.h>
#include <fmt/core.h>

#include <cctype>

#include "compile/engine.hpp"
#include "formats/bytes.hpp"
#include "reduce/find_compiler.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

constexpr char kReproducer[] =
    R"(/* In this folder:  cc reproduce.c -o reproduce -ldl && ./reproduce [PATH OF {library}] */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *library, *handle;
static size_t size; /* of the last file read */

static char *file(const char *name) {{
  FILE *in = fopen(name, "rb");
  if (!in) perror(name), exit(2);
  fseek(in, 0, SEEK_END);
  char *bytes = calloc((size = ftell(in)) + 1, 1);
  rewind(in);
  size = fread(bytes, 1, size, in);
  fclose(in);
  return bytes;
}}

static void *find(const char *name) {{
  void *function = dlsym(library, name);
  if (!function) fprintf(stderr, "%s\n", dlerror()), exit(2);
  return function;
}}

static void check(const char *name, int status) {{
  printf("%s returned %d\n", name, status);
  fflush(stdout);
  if (status == 0) return;
{print_log}  exit(1);
}}

/* Every argument is a pointer or an integer, so no header is needed. */
#define CALL(name, ...) check(name, ((int (*)(void *, ...))find(name))(__VA_ARGS__))
#define LIST(...) ((const char *[]){{__VA_ARGS__}})

int main(int argc, char **argv) {{
  library = dlopen(argc > 1 ? argv[1] : "{library}", RTLD_NOW);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 2;
  puts({expected});
  fflush(stdout);
{calls}  return 0;
}}
)";

constexpr char kPrintLog[] =
    R"(  if (handle && ((int (*)(void *, size_t *))find("{0}"))(handle, &size) == 0) {{
    char *log = calloc(size + 1, 1);
    ((int (*)(void *, char *))find("{1}"))(handle, log);
    puts(log);
  }}
)";

// Nothing that a stranger wrote appears in the program except through this.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
    literal += plain ? std::string(1, static_cast<char>(letter)) : fmt::format("\\{:03o}", letter);
  }
  return literal + '"';
}

std::string c_name(const compile::Input& input) {
  return input.name ? c_string(*input.name) : "NULL";
}

std::string c_list(const std::vector<std::string>& items) {
  return items.empty() ? "NULL" : "LIST(" + support::join(items, ", ") + ")";
}

class CallWriter {
 public:
  CallWriter(const compile::Job& job, const std::vector<std::string>& files) : job_(job), files_(files) {
    if (is(compile::Family::driver)) {
      text +=
          "  void *context, *image;\n  CALL(\"cuInit\", 0);\n  CALL(\"cuDevicePrimaryCtxRetain\", &context, "
          "0);\n"
          "  CALL(\"cuCtxSetCurrent\", context);\n";
    }
    for (const compile::JobCall& call : job.calls) write(call);
  }

  std::string symbol(std::string_view function) const {
    std::string plain = fmt::format("{}{}", traits(job_.compiler.family).prefix, function);
    if (function == "LinkCreate" || function == "LinkAddData") return plain + "_v2";
    // nvJitLink has had plain names since it has had a version to tell.
    return is(compile::Family::jitlink) && !job_.compiler.release ? "__" + plain + "_12_0" : plain;
  }

  std::string text;

 private:
  bool is(compile::Family family) const { return job_.compiler.family == family; }
  std::string next_file() { return "file(" + c_string(files_.at(files_used_++)) + ")"; }

  // Their count, and then their arrays.
  std::string options_of(const compile::JobCall& call) const {
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (const std::string& option : call.options) {
      if (!is(compile::Family::driver)) {
        names.push_back(c_string(option));
        continue;
      }
      const uint64_t name = formats::leading_number(option).value_or(0);
      if (name >= CU_JIT_INFO_LOG_BUFFER && name <= CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) continue;
      names.push_back(std::to_string(name));
      values.push_back(
          fmt::format("{}u", formats::leading_number(option.substr(option.find('=') + 1)).value_or(0)));
    }
    if (!is(compile::Family::driver)) return fmt::format("{}, {}", names.size(), c_list(names));
    if (names.empty()) return "0, NULL, NULL";
    return fmt::format("{}, (int[]){{{}}}, (size_t[]){{{}}}", names.size(), support::join(names, ", "),
                       support::join(values, ", "));
  }

  std::string create_arguments(const compile::JobCall& call) {
    if (is(compile::Family::nvvm)) return "&handle";
    if (is(compile::Family::jitlink)) return "&handle, " + options_of(call);
    if (is(compile::Family::driver)) return "(void *)" + options_of(call) + ", &handle";
    const std::string source = call.inputs.empty() ? "\"\"" : next_file();
    std::vector<std::string> headers;
    std::vector<std::string> names;
    for (size_t index = 1; index < call.inputs.size(); ++index) {
      headers.push_back(next_file());
      names.push_back(c_name(call.inputs[index]));
    }
    return fmt::format("&handle, {}, {}, {}, {}, {}", source, c_name(compile::first_input(call)),
                       headers.size(), c_list(headers), c_list(names));
  }

  std::string add_arguments(const compile::JobCall& call) {
    const compile::Input& input = compile::first_input(call);
    const std::string bytes = fmt::format("input{}", files_used_ + 1);
    text += fmt::format("  char *{} = {};\n", bytes, next_file());
    return fmt::format("handle, {}{}, size, {}{}",
                       is(compile::Family::nvvm) ? "" : fmt::format("{}, ", input.type), bytes, c_name(input),
                       is(compile::Family::driver) ? ", " + options_of(call) : "");
  }

  std::string arguments_of(const compile::JobCall& call) {
    switch (call.step) {
      case compile::Step::create: return create_arguments(call);
      case compile::Step::add:
      case compile::Step::add_lazily: return add_arguments(call);
      case compile::Step::name_expression: return "handle, " + c_string(call.options.at(0));
      case compile::Step::load:
        return fmt::format("&image, {}, {}", call.inputs.empty() ? "\"\"" : next_file(), options_of(call));
      default:
        if (is(compile::Family::driver)) return "handle, &image, &size";
        return is(compile::Family::jitlink) ? "handle" : "handle, " + options_of(call);
    }
  }

  void write(const compile::JobCall& call) {
    const size_t files_after = files_used_ + call.inputs.size();
    const std::string name = c_string(symbol(function_name(job_.compiler.family, call.step)));
    const std::string arguments = arguments_of(call);
    const bool advice = call.step == compile::Step::verify && &call != &job_.calls.back();
    text += advice ? fmt::format("  ((int (*)(void *, ...))find({}))({});\n", name, arguments)
                   : fmt::format("  CALL({}, {});\n", name, arguments);
    files_used_ = files_after;
  }

  const compile::Job& job_;
  const std::vector<std::string>& files_;
  size_t files_used_ = 0;
};

}  // namespace

std::string reproducer_source(const compile::Job& job, const std::vector<std::string>& files,
                              const std::string& expected) {
  const CallWriter calls(job, files);
  const compile::Family family = job.compiler.family;
  const std::string log = fmt::format("Get{}", traits(family).error_log);
  const bool driver = family == compile::Family::driver;
  return fmt::format(
      kReproducer, fmt::arg("library", library_name(family) + (driver ? ".1" : "")),
      fmt::arg("print_log",
               driver ? "" : fmt::format(kPrintLog, calls.symbol(log + "Size"), calls.symbol(log))),
      fmt::arg("expected", c_string(expected)), fmt::arg("calls", calls.text));
}

}  // namespace rollcage::reduce
