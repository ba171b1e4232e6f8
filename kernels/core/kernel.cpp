#include "kernels/core/kernel.h"

#include <algorithm>
#include <numeric>

namespace gpusoak {
namespace {

std::vector<Kernel>& registry() {
  static std::vector<Kernel> kernels;
  return kernels;
}

}  // namespace

Registration::Registration(Kernel kernel) {
  // Sorted, so that a plan doesn't depend on the order of linking.
  const auto place = std::ranges::upper_bound(registry(), kernel.name, {}, &Kernel::name);
  registry().insert(place, std::move(kernel));
}

const std::vector<Kernel>& all_kernels() { return registry(); }

const Kernel* find_kernel(std::string_view name) {
  const auto found = std::ranges::lower_bound(registry(), name, std::less<>(), &Kernel::name);
  return found != registry().end() && found->name == name ? &*found : nullptr;
}

void compute_words(const Kernel& kernel, const Problem& problem, uint32_t tile, std::span<const uint32_t> offsets,
                   std::span<Word> out) {
  if (const auto* by_word = std::get_if<WordReference>(&kernel.reference))
    return (*by_word)(problem, tile, offsets, out);
  std::get<TileReference>(kernel.reference)(problem, tile, out);
}

void compute_tile(const Kernel& kernel, const Problem& problem, uint32_t tile, std::span<Word> out) {
  std::vector<uint32_t> offsets(out.size());
  std::iota(offsets.begin(), offsets.end(), 0);
  compute_words(kernel, problem, tile, offsets, out);
}

std::vector<Word> compute_golden(const Kernel& kernel, const Problem& problem) {
  const Shape shape = kernel.shape(problem);
  std::vector<Word> golden(size_t{shape.tiles} * shape.tile_words);
  for (uint32_t tile = 0; tile < shape.tiles; ++tile) {
    compute_tile(kernel, problem, tile, std::span(golden).subspan(size_t{tile} * shape.tile_words, shape.tile_words));
  }
  return golden;
}

}  // namespace gpusoak
