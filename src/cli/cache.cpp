#include "compile/cache.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "support/text.hpp"

namespace rollcage::cli {
namespace {

support::Result<> use_cache(bool clear) {
  const auto settings = settle({});
  if (!settings) return settings.error();
  const compile::Cache cache(*settings);
  if (cache.folder().empty())
    return support::Error{"there is no cache: neither ROLLCAGE_CACHE_DIR nor HOME is set"};
  const auto held = cache.statistics();
  if (!held) return held.error();
  const std::string folder = support::printable(cache.folder());
  if (!clear) {
    fmt::print("folder   {}\nentries  {}\nsize     {} of {}\nhits     {}\nmisses   {}\n", folder,
               held->entries, support::describe_size(held->bytes),
               support::describe_size(settings->cache_size), held->hits, held->misses);
    return {};
  }
  auto cleared = cache.clear();
  if (cleared) fmt::print("removed {} from {}\n", support::describe_size(held->bytes), folder);
  return cleared;
}

}  // namespace

int cache(bool clear) {
  const auto done = use_cache(clear);
  return done ? 0 : unusable(done.error());
}

}  // namespace rollcage::cli
