// layouts compile|run: builds the layouts that test_layouts.py describes on stdin, and prints a line for
// each: size, alignment, the bytes of a Record with the given fields set, and with "run" those that a kernel
// set.

#include <cstdio>
#include <iostream>

#include "rollcage/runtime.hpp"

namespace {

namespace rt = rollcage::runtime;

template <class T = std::string>
T next() {
  T value{};
  std::cin >> value;
  return value;
}

// Calls `use` with a value of the type that NumPy spells `code`.
template <class Use, class... T>
void with_one_of(const std::string& code, Use use, T... values) {
  ((code == rt::detail::kKind<T> + std::to_string(sizeof(T)) ? use(values) : void()), ...);
}

template <class Use>
void with_scalar(const std::string& code, Use use) {
  with_one_of(code, use, bool{}, int8_t{}, uint8_t{}, int16_t{}, uint16_t{}, int32_t{}, uint32_t{}, int64_t{},
              uint64_t{}, float{}, double{});
}

// "f4", "array COUNT LAYOUT", or "record COUNT" or "packed COUNT" and then so many "NAME LAYOUT".
rt::Layout read_layout() {
  const std::string form = next();
  if (form == "array") {
    const auto count = next<size_t>();
    return rt::Layout::array(read_layout(), count);
  }
  if (form == "record" || form == "packed") {
    rt::Layout::Fields fields;
    for (auto count = next<size_t>(); count > 0; --count) {
      std::string name = next();
      fields.emplace_back(std::move(name), read_layout());
    }
    return form == "record" ? rt::Layout::record(fields) : rt::Layout::packed(fields);
  }
  rt::Layout scalar = rt::Layout::of<bool>();
  with_scalar(form, [&](auto value) { scalar = rt::Layout::of<decltype(value)>(); });
  return scalar;
}

void print_bytes(const rt::Record& record) {
  std::printf(" ");
  for (const std::byte byte : record.bytes()) std::printf("%02x", static_cast<int>(byte));
}

rt::Record filled_by(const rt::Context& context, const rt::Kernel& kernel, const rt::Layout& layout) {
  const rt::Stream stream(context);
  const rt::Buffer buffer = rt::Pool(context).allocate(stream, layout.size());
  rt::Record record(layout);
  stream.zero(buffer.view());
  stream.launch(kernel, {}, buffer);
  stream.read(record.bytes(), buffer.view());
  return record;
}

}  // namespace

int main(int count, char** arguments) {
  std::vector<rt::Record> records;
  std::string source;
  for (auto remaining = next<size_t>(); remaining > 0; --remaining) {
    const std::string name = "Case" + std::to_string(records.size());
    rt::Record& record = records.emplace_back(read_layout());
    source += record.layout().declaration(name);
    source.append("extern \"C\" __global__ void fill")
        .append(name)
        .append("(")
        .append(name)
        .append("& r) {\n");
    for (auto fields = next<size_t>(); fields > 0; --fields) {
      const std::string path = next();
      const std::string code = next();
      const auto number = next<int64_t>();
      with_scalar(code, [&](auto value) { record.set(path, static_cast<decltype(value)>(number)); });
      source.append("r.").append(path).append(" = " + std::to_string(number) + "LL;\n");
    }
    source += "}\n";
  }

  const rt::Compiler compiler;
  std::vector<rt::Record> from_device;
  if (count > 1 && arguments[1] == std::string("run")) {
    const rt::Context context;
    const rt::Module module(context, compiler.compile({.text = source}, context.architecture()).image);
    for (const rt::Record& record : records) {
      const rt::Kernel kernel(module, "fillCase" + std::to_string(from_device.size()));
      from_device.push_back(filled_by(context, kernel, record.layout()));
    }
  } else {
    compiler.compile({.text = source}, "compute_75");
  }
  for (size_t index = 0; index < records.size(); ++index) {
    std::printf("%zu %zu", records[index].layout().size(), records[index].layout().alignment());
    print_bytes(records[index]);
    if (!from_device.empty()) print_bytes(from_device[index]);
    std::printf("\n");
  }
}
