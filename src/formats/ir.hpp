#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/target.hpp"

// The outline of an NVVM IR module in any of LLVM's spellings from 3.4 on, exactly as it is written. Every
// view points into the text. Reading never fails: what is not understood is passed over.
namespace rollcage::formats {

struct IrFunction {
  std::string_view name;
  std::string_view text;                     // from `define` or `declare` to its end
  std::vector<std::string_view> parameters;  // each with its type, attributes and name
  std::string_view body;                     // with its braces; empty for a declaration
  bool kernel = false;
  bool noinline = false;
  bool discardable = false;  // by its linkage, when nothing uses it
};

struct IrModule {
  std::string_view text;
  Version version;            // of !nvvmir.version
  bool old_spelling = false;  // LLVM 3.4's `metadata !{`, which libNVVM read until CUDA 11.1
  std::vector<IrFunction> functions;
  std::unordered_map<std::string_view, std::string_view> types;     // name to definition
  std::unordered_map<std::string_view, std::string_view> metadata;  // name or number to definition
  std::vector<std::string_view> globals;                            // whole lines

  // Of the node that a reference such as `!41` names; empty if there is none.
  std::string_view definition_of(std::string_view reference) const;
};

struct IrInstruction {
  std::string_view text;
  std::string_view result;    // the name, or empty
  std::string_view opcode;    // empty for a label, whose name is `result`
  std::string_view operands;  // all that follows the opcode
  std::string_view location;  // of !dbg

  // For a call: the function's name, empty if the call is indirect, and the arguments.
  std::string_view callee;
  std::vector<std::string_view> arguments;
};

bool looks_like_ir(std::string_view text);
// LLVM bitcode, bare or wrapped, or NVIDIA's LTO-IR container.
bool looks_like_bitcode(std::string_view bytes);

IrModule read_ir(std::string_view text);

// Takes each line for one instruction, as every printer of IR writes them.
std::vector<IrInstruction> read_instructions(const IrFunction& function);

}  // namespace rollcage::formats
