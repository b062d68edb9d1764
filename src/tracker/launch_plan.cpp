#include "tracker/launch_plan.hpp"

namespace rollcage::tracker {

LaunchPlan::LaunchPlan(uint64_t of_handle, uint64_t in_epoch, const KernelFacts& kernel)
    : handle(of_handle),
      epoch(in_epoch),
      name(kernel.recorded_name()),
      from_library(kernel.is_from_library()),
      hides_pointers(kernel.may_hide_pointers()) {
  const KernelFacts::Layout& layout = kernel.layout();
  const KernelFacts::Dereferenced* known = kernel.dereferenced_if_known();
  has_parameters = layout.known && layout.parameters.size() <= kMostParameters &&
                   layout.bytes <= UINT16_MAX && layout.tensor_maps.empty() &&
                   (!known || known->fields.empty());
  if (!has_parameters) return;
  looked_into = known != nullptr;
  bytes = static_cast<uint16_t>(layout.bytes);
  for (const auto& [offset, size] : layout.parameters) {
    if (known && known->whole[count]) dereferenced.whole.bits |= 1U << count;
    places[count++] = {static_cast<uint16_t>(offset), static_cast<uint16_t>(size)};
  }
}

}  // namespace rollcage::tracker
