#include "rules/images.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

class ImageRules : public RulesTest {
 protected:
  static std::string ptx_for(int sm, int parameter_bytes = 8) {
    return ".version 7.0\n.target sm_" + std::to_string(sm) + "\n.address_size 64\n.entry k(.param .b8 p[" +
           std::to_string(parameter_bytes) + "]) { ret; }\n";
  }
  std::string after(CUresult result, const std::string& image) {
    return rule_of(explain_load("cuModuleLoadData", result, image, queries_));
  }
};

TEST_F(ImageRules, PtxNeedsANulBeforeMemoryEnds) {
  const std::string ptx = ptx_for(80);
  char* start = last_page() + kPage - ptx.size();
  ptx.copy(start, ptx.size());
  EXPECT_EQ(rule_of(image_at("load", start).fault), "ptx-unterminated");
  EXPECT_EQ(rule_of(image_of("load", ptx, "k.ptx").fault), "");
  start[ptx.size() - 1] = '\0';
  EXPECT_EQ(rule_of(image_at("load", start).fault), "");
  EXPECT_EQ(image_at("load", start).bytes.size(), ptx.size());
}

TEST_F(ImageRules, AnImageMustBeReadableAndWhole) {
  EXPECT_EQ(rule_of(image_at("load", last_page(PROT_NONE)).fault), "host-range-invalid");
  EXPECT_EQ(rule_of(image_of("load", "\177ELF\2\1\1").fault), "image-truncated");
  EXPECT_EQ(rule_of(link_input("add", CU_JIT_INPUT_OBJECT, {last_page(), kPage + 1}).fault),
            "host-range-invalid");
  EXPECT_EQ(rule_of(link_input("add", CU_JIT_INPUT_PTX, {last_page(), kPage + 1}).fault), "");
}

TEST_F(ImageRules, RejectedPtxIsExplainedByItsTargetOrItsParameters) {
  EXPECT_EQ(after(CUDA_ERROR_INVALID_PTX, ptx_for(90)), "");
  EXPECT_EQ(after(CUDA_ERROR_INVALID_PTX, ptx_for(100)), "no-code-for-gpu");
  EXPECT_EQ(after(CUDA_ERROR_OUT_OF_MEMORY, ptx_for(100)), "");
  EXPECT_EQ(after(CUDA_ERROR_INVALID_PTX, ptx_for(90, 5000)), "parameter-limit");
  EXPECT_EQ(after(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, ptx_for(90)), "ptx-too-new");
}

}  // namespace
}  // namespace rollcage::rules
