#include "driver/scenarios/scenario.hpp"
#include "support/file.hpp"

namespace scenarios {
namespace {

// A copy that ends where readable memory does.
char* at_end_of_memory(const std::string& bytes) {
  const size_t size = (bytes.size() + kPage - 1) / kPage * kPage;
  char* start = on_host(size) + size - bytes.size();
  bytes.copy(start, bytes.size());
  return start;
}

CUresult try_to_load(const void* image) {
  CUmodule module = nullptr;
  return cuModuleLoadData(&module, image);
}

std::string ptx_with(const std::string& header, const std::string& parameters = "") {
  return header + "\n.address_size 64\n.visible .entry k(" + parameters + ") { ret; }\n";
}

MISTAKE(truncated_cubin, "image-truncated", ERROR_INVALID_IMAGE, "there are 512 bytes") {
  return try_to_load(at_end_of_memory(built("kernel.cubin").substr(0, 512)));
}

MISTAKE(truncated_fatbin, "image-truncated", ERROR_INVALID_IMAGE, "truncated fatbin") {
  const std::string fatbin = built("kernel.fatbin");
  CUlibrary library = nullptr;
  return cuLibraryLoadData(&library, at_end_of_memory(fatbin.substr(0, fatbin.size() - 8)), nullptr, nullptr,
                           0, nullptr, nullptr, 0);
}

MISTAKE(truncated_file, "image-truncated", ERROR_INVALID_IMAGE, "short.cubin") {
  expect(
      static_cast<bool>(rollcage::support::write_file("short.cubin", built("kernel.cubin").substr(0, 512))));
  CUmodule module = nullptr;
  return cuModuleLoad(&module, "short.cubin");
}

CORRECT(whole_images_at_the_end_of_memory, SUCCESS) {
  CUmodule module = nullptr;
  must(cuModuleLoad(&module, built_path("kernel.fatbin").c_str()));
  must(try_to_load(at_end_of_memory(built("kernel.fatbin"))));
  return try_to_load(at_end_of_memory(kernels_ptx() + '\0'));
}

MISTAKE(unterminated_ptx, "ptx-unterminated", ERROR_INVALID_IMAGE, "no NUL") {
  return try_to_load(at_end_of_memory(kernels_ptx()));
}

MISTAKE(unterminated_ptx_in_a_link, "ptx-unterminated", ERROR_INVALID_IMAGE, "cuLinkAddData") {
  CUlinkState link = nullptr;
  must(cuLinkCreate(0, nullptr, nullptr, &link));
  return cuLinkAddData(link, CU_JIT_INPUT_PTX, at_end_of_memory(kernels_ptx()), kernels_ptx().size(), "k", 0,
                       nullptr, nullptr);
}

MISTAKE(unreadable_image, "host-range-invalid", ERROR_INVALID_VALUE, "its argument image") {
  return try_to_load(on_host(kPage, PROT_NONE));
}

MISTAKE(ptx_too_new, "ptx-too-new", ERROR_UNSUPPORTED_PTX_VERSION, "PTX 9.9 for sm_75") {
  return try_to_load(ptx_with(".version 9.9\n.target sm_75").c_str());
}

MISTAKE(ptx_for_a_later_gpu, "no-code-for-gpu", ERROR_INVALID_PTX, "for sm_120") {
  return try_to_load(ptx_with(".version 8.8\n.target sm_120").c_str());
}

MISTAKE(cubin_for_another_gpu, "no-code-for-gpu", ERROR_NO_BINARY_FOR_GPU, "a cubin for sm_75") {
  return try_to_load(built("kernel.cubin").data());
}

MISTAKE(parameters_too_large, "parameter-limit", ERROR_INVALID_PTX, "take 5,000 bytes") {
  return try_to_load(ptx_with(".version 8.0\n.target sm_75", ".param .b8 record[5000]").c_str());
}

CORRECT(parameters_at_the_limit, SUCCESS) {
  return try_to_load(ptx_with(".version 8.0\n.target sm_75", ".param .b8 record[4096]").c_str());
}

}  // namespace
}  // namespace scenarios
