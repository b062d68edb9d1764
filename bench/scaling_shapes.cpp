#include "scaling_shapes.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "compile/cache.hpp"
#include "compile/wire.hpp"
#include "formats/gpu_dump.hpp"
#include "formats/made_images.hpp"
#include "formats/ptx_pointers.hpp"
#include "inspect/defects.hpp"
#include "inspect/inspect.hpp"
#include "reduce/passes/pass.hpp"
#include "report/report.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::bench {
namespace {

// `piece` so many times, with a number of its own in place of each '#'.
std::string times(size_t count, std::string_view piece) {
  std::string text;
  for (size_t index = 0; index < count; ++index) {
    const std::string number = fmt::format("{:07}", index);
    for (const char letter : piece) text += letter == '#' ? number : std::string(1, letter);
  }
  return text;
}

// What a guarded program and `rollcage check` do.
void guard(std::string_view bytes) {
  std::string copy(bytes);
  inspect::repair_defects(copy, {.lto = true});
  const inspect::Unit unit{"input", bytes};
  inspect::inspect({&unit, 1}, {});
  if (formats::looks_like_ptx(bytes)) formats::kernel_signatures(bytes);
}

// One listing of every pass of the reducer, and one mending.
void list_passes(std::string_view text) {
  for (const reduce::Pass& pass : reduce::passes_for(reduce::language_of(text))) {
    pass.list(text);
    if (pass.mend && pass.name == "functions") pass.mend(std::string(text));
  }
}

void guard_and_list(std::string_view text) {
  guard(text);
  list_passes(text);
}

// The files have a form feed between them.
void report_incident(std::string_view bytes) {
  const char* const names[] = {"finding.json", "calls.json", "versions.json", "job.json", "input-1.ll"};
  std::filesystem::remove_all("incident");
  std::filesystem::create_directory("incident");
  size_t index = 0;
  for (const std::string_view file : support::split(bytes, '\f'))
    (void)support::write_file(std::string("incident/") + names[index++], file);
  const auto gathered = report::gather("incident");
  if (!gathered) return;
  report::to_text(*gathered);
  report::to_markdown(*gathered, "/home/user");
  report::to_html(*gathered);
  report::to_json(*gathered);
}

void store_and_find(std::string_view bytes) {
  const compile::Cache cache("cache", uint64_t{1} << 30);
  (void)cache.store({}, bytes);
  compile::Reply reply;
  (void)compile::decode(cache.find({}).value_or(""), reply);
}

std::string ptx(const std::string& text) {
  return ".version 8.0\n.target sm_80\n" + text;
}

std::string ptx_kernel(const std::string& body) {
  return ptx(".entry k(.param .u64 p)\n{\nld.param.u64 %a, [p];\n" + body + "}\n");
}

std::string ptx_kernels(size_t scale) {
  return ptx(
      times(3000 * scale,
            ".visible .entry k#(.param .u64 p#)\n{\n.reg .b64 %rd<4>;\n.loc 1 2 3\nld.param.u64 %rd1, "
            "[p#];\ncvta.to.global.u64 %rd2, %rd1;\n@%p1 bra L#;\nst.global.u32 [%rd2], 1;\nL#:\nret;\n}\n"));
}

std::string ir_kernel(const std::string& body, const std::string& rest = "", const std::string& name = "k") {
  return "define ptx_kernel void @" + name + "(i8* %p) {\n" + body + "ret void\n}\n" + rest;
}

std::string ir_kernels(size_t scale) {
  return times(
      2000 * scale,
      "define ptx_kernel void @k#(i8* %p) {\n  %a = alloca [8 x i8]\n  %v = load i8, i8* %p, !dbg !#\n"
      "  br label %next\nnext:\n  store i8 %v, i8* %p\n  ret void\n}\n!# = !DILocation(line: 1)\n");
}

std::string incident(const std::string& fields, const std::string& calls = "",
                     const std::string& versions = "") {
  return R"({"format":1,"rule":"stream-destroyed","severity":"error","object":"0x10",)" + fields +
         R"("message":"m"})" + "\f[" + calls + R"({"call":"cuInit"}])" + "\f{" + versions + R"("a":"b"})";
}

std::string incident_calls(size_t scale) {
  return times(2000 * scale, R"({"call":"cuMemFree","arguments":{"dptr":"0x#"},"seconds_before":0.5},)");
}

std::string dumped_warps(size_t scale) {
  std::vector<formats::MadeSection> lanes(
      1000 * scale, {{.sh_type = SHT_LOUSER + 15, .sh_entsize = 48}, std::string(32 * 48, '\1')});
  return formats::made_elf(ET_CORE, lanes);
}

std::string cached_outputs(size_t scale) {
  compile::Reply reply;
  for (size_t index = 0; index < 10'000 * scale; ++index)
    reply.outputs[fmt::format("LoweredName k{:07}", index)].bytes.assign(100, 'x');
  return compile::encode(reply);
}

constexpr Shape kShapes[] = {
    {"PTX: kernels", ptx_kernels, guard},
    {"PTX: kernels, in the reducer", ptx_kernels, list_passes},
    {"PTX: one line", [](size_t n) { return ptx_kernel(times(20'000 * n, "add.s64 %a#, %a, 8; ")); },
     guard_and_list},
    {"PTX: one name", [](size_t n) { return ptx(".entry " + std::string(2'000'000 * n, 'n') + "() {}"); },
     guard_and_list},
    {"PTX: nested braces",
     [](size_t n) { return ptx_kernel(times(2'000'000 * n, "{") + times(2'000'000 * n, "}")); }, guard},
    {"PTX: a chain of calls",
     [](size_t n) { return ptx(".func f() {" + times(10'000 * n, " call f#; }\n.func f#() {") + "}"); },
     guard_and_list},
    {"PTX: files and positions",
     [](size_t n) {
       return ptx_kernel(times(5000 * n, ".loc # 1 1\n.loc 1 1 1\n")) +
              times(5000 * n, ".file # \"a\"\n.file 1 \"a\"\n");
     },
     guard_and_list},
    {"PTX: one label many times", [](size_t n) { return ptx_kernel(times(10'000 * n, "{ L: bra L; }\n")); },
     guard_and_list},
    {"PTX: one statement of labels",
     [](size_t n) {
       return ptx_kernel(times(10'000 * n, "L#:\n") + "brx " + times(10'000 * n, "L#,") + ";");
     },
     guard_and_list},
    {"IR: kernels", ir_kernels, guard},
    {"IR: kernels, in the reducer", ir_kernels, list_passes},
    {"IR: one line",
     [](size_t n) { return ir_kernel("call void @f(" + times(20'000 * n, "i8* %p, ") + "i8 0)\n"); },
     guard_and_list},
    {"IR: nested types",
     [](size_t n) { return ir_kernel("%a = alloca " + times(500'000 * n, "{") + times(500'000 * n, "}")); },
     guard},
    {"IR: a chain of types",
     [](size_t n) {
       return ir_kernel("%a = alloca %t\n", "%t = type {" + times(10'000 * n, "%t#}\n%t# = type {") + "i8}");
     },
     guard_and_list},
    {"IR: findings in one long name and scope",
     [](size_t n) {
       return ir_kernel(times(2000 * n, "call void @llvm.memset.p0i#(i8 0, i8 0, i8 0, i8 0), !dbg !1\n"),
                        "!1 = !DILocation(line: 1, scope: !1" + times(10'000 * n, ", a: 1") + ")\n",
                        std::string(100'000 * n, 'k'));
     },
     guard_and_list},
    {"IR: annotations",
     [](size_t n) {
       return ir_kernel("", "!nvvm.annotations = !{" + times(5000 * n, "a# !0, ") + "!0}\n!0 = !{" +
                                times(5000 * n, "i8 ") + "@k" + times(5000 * n, ", !\"kernel\"") + "}\n");
     },
     guard_and_list},
    {"IR: writes to one long name",
     [](size_t n) {
       const std::string name(100'000 * n, 'a');
       return ir_kernel("%" + name + " = alloca [9999999 x i8]\n%b = bitcast i8* %" + name + " to i8*\n" +
                        times(5000 * n, "store i8 0, i8* %b\n"));
     },
     guard_and_list},
    {"IR: one name many times",
     [](size_t n) {
       return ir_kernel(times(3000 * n, "%a = call i8 @f(i8 %a)\n"), times(3000 * n, "declare i8 @f(i8)\n"));
     },
     guard_and_list},
    {"IR: version nodes",
     [](size_t n) {
       return "!nvvmir.version = !{" + times(10'000 * n, "!#, ") + "!0}\n" + times(10'000 * n, "!# = !{}\n");
     },
     guard_and_list},
    {"source: overloads", [](size_t n) { return times(5000 * n, "int f(T# a) { return f(a.next); }\n"); },
     list_passes},
    {"source: quotes that never close", [](size_t n) { return times(50'000 * n, R"(\"\')"); }, list_passes},
    {"cubin: kernels",
     [](size_t n) { return formats::made_cubin(5000 * n, times(5000 * n, std::string_view("k#\0", 3)), 9); },
     guard},
    {"cubin: kernels that share a name",
     [](size_t n) { return formats::made_cubin(10'000 * n, std::string(400'000 * n, 'k'), 1); }, guard},
    {"cubin: sections",
     [](size_t n) {
       return formats::made_elf(ET_EXEC, std::vector<formats::MadeSection>(
                                             30'000 * n, {{.sh_type = SHT_LOPROC, .sh_info = 1}, "abcd"}));
     },
     guard},
    {"fatbin: entries",
     [](size_t n) {
       const std::string entry = formats::made_entry(ptx_kernel(""));
       std::string entries;
       for (size_t index = 0; index < 5000 * n; ++index) entries += entry;
       return formats::made_fatbin(entries);
     },
     guard},
    {"fatbin: entries that unpack to 32 MiB each",
     [](size_t n) {
       const std::string entry = formats::made_entry(ptx(std::string(32 << 20, ' ')));
       std::string entries;
       for (size_t index = 0; index < 100 * n; ++index) entries += entry;
       return formats::made_fatbin(entries);
     },
     guard},
    {"GPU dump: warps", dumped_warps, [](std::string_view bytes) { (void)formats::read_gpu_dump(bytes); }},
    {"incident: calls", [](size_t n) { return incident("", incident_calls(n)); }, report_incident},
    {"incident: calls and a long ending",
     [](size_t n) {
       return incident(R"("details":[{"label":"stream","text":"0x10, created"},{"label":"ended","text":")" +
                           times(50'000 * n, "cu") + "\"}],",
                       incident_calls(n));
     },
     report_incident},
    {"incident: details",
     [](size_t n) {
       return incident(R"("details":[)" +
                       times(3000 * n, R"({"label":"a","text":"b","at":{"python":[{"file":"#.py"}]}},)") +
                       "{}],");
     },
     report_incident},
    {"incident: backticks",
     [](size_t n) { return incident(R"("help":")" + std::string(100'000 * n, '`') + "\","); },
     report_incident},
    {"incident: fields", [](size_t n) { return incident("", "", times(20'000 * n, R"("#":"1",)")); },
     report_incident},
    {"incident: one input many times",
     [](size_t n) {
       return incident("") + '\f' +
              R"({"format":1,"compiler":{"family":"nvvm","path":""},"calls":[{"step":"create","options":[],)" +
              R"("inputs":[]}],"files_read":[)" + times(200 * n, R"({"file":"input-1.ll"},)") +
              R"({"file":"input-1.ll"}]})" + '\f' + std::string(100'000 * n, ';');
     },
     report_incident},
    {"cache entry: outputs", cached_outputs, store_and_find},
};

}  // namespace

std::span<const Shape> scaling_shapes() {
  return kShapes;
}

}  // namespace rollcage::bench
