#include "kernels/plan/launch_space.h"

#include <algorithm>

#include "kernels/core/build.h"
#include "kernels/core/majority.h"

namespace gpusoak {
namespace {

/// A fixed list bounds the number of goldens, where those depend on the block size.
constexpr uint32_t kBlockSizes[] = {1,   2,   7,   31,  32,  33,  64,  65,   96,  127,
                                    128, 192, 255, 256, 384, 512, 768, 1023, 1024};
constexpr uint32_t kSimulatedBlock = 64;
/// A heavy tile on a few threads would run for seconds.
constexpr uint32_t kLeastHeavyBlock = 128;

uint32_t divide_up(uint32_t a, uint32_t b) { return (a + b - 1) / b; }

uint32_t volume(const uint32_t (&sides)[3]) { return sides[0] * sides[1] * sides[2]; }

Problem problem_for(const Card& card, const Kernel& kernel, uint32_t variant, uint32_t block) {
  Problem problem{.variant = variant};
  if (kernel.extent == Extent::block_size) problem.extent = block;
  if (kernel.extent == Extent::shared_capacity) problem.extent = card.shared_capacity;
  if (kernel.extent == Extent::architecture) problem.extent = code_architecture(card.architecture);
  return problem;
}

Shape shape_of(const Card& card, const Kernel& kernel, uint32_t variant) {
  const auto* tiled = std::get_if<Tiled>(&kernel.forms.front().code);
  return kernel.shape(problem_for(card, kernel, variant, tiled != nullptr ? tiled->blocks.most : 0));
}

uint32_t fit_block(const Card& card, const Kernel& kernel, const Form& form, const Wish& wish) {
  if (form.is_routine()) return 0;
  if (const auto* fixed = std::get_if<FixedGrid>(&form.code)) {
    return volume(fixed->geometry(problem_for(card, kernel, wish.variant, 0)).block);
  }
  uint32_t block = card.simulated ? std::min(wish.block, kSimulatedBlock) : wish.block;
  if (shape_of(card, kernel, wish.variant).work_per_slot > 0) block = std::max(block, kLeastHeavyBlock);
  const auto [least, most, multiple] = std::get<Tiled>(form.code).blocks;
  return std::clamp(divide_up(block, multiple) * multiple, least, most);
}

uint32_t largest_grid(const Card& card, const Job& job) {
  const Shape shape = job.shape();
  uint64_t slots = std::min<uint64_t>(kMaxSlots, kOutputBytes / (shape.tile_words * sizeof(Word)));
  if (shape.workspace_bytes_per_slot > 0) {
    slots = std::min(slots, (card.workspace_bytes - shape.workspace_bytes) / shape.workspace_bytes_per_slot);
  }
  return static_cast<uint32_t>(slots / job.launches());
}

uint32_t fit_grid(const Card& card, const Job& job, uint32_t wished) {
  if (const auto* fixed = std::get_if<FixedGrid>(&job.form->code)) return volume(fixed->geometry(job.problem).grid);
  if (job.shape().slots > 0) return job.shape().slots;
  const uint32_t largest = largest_grid(card, job);
  if (card.simulated) wished = std::min(wished, 4 * card.sm_count);
  if (job.form->fills_workspace()) return largest;
  const uint32_t cluster = job.form->cluster();
  return std::clamp(divide_up(std::min(wished, largest), cluster), 1U, largest / cluster) * cluster;
}

bool fills(const Card& card, const Kernel& kernel, uint32_t variant) {
  return shape_of(card, kernel, variant).sms_filled >= card.sm_count;
}

/// Of the variants that the card can run, and its workspace holds.
template <class Wanted>
std::vector<uint32_t> variants_where(const Card& card, const Kernel& kernel, Wanted wanted) {
  std::vector<uint32_t> variants;
  for (uint32_t variant = 0; variant < kernel.variants.size(); ++variant) {
    const bool fits = variant == 0 || shape_of(card, kernel, variant).workspace_bytes <= card.workspace_bytes;
    const Needs& needs = kernel.variants[variant].needs;
    const bool can_run =
        needs.applies(card.architecture) && (card.simulated || needs.missing(card.architecture).empty());
    if (fits && can_run && wanted(kernel.variants[variant])) variants.push_back(variant);
  }
  return variants;
}

std::optional<uint32_t> heaviest_variant(const Card& card, const Kernel& kernel, std::span<const uint32_t> variants) {
  std::optional<uint32_t> heaviest;
  double most_work = 0;
  for (const uint32_t variant : variants) {
    if (const double work = shape_of(card, kernel, variant).work_per_slot; work > most_work) {
      most_work = work;
      heaviest = variant;
    }
  }
  return card.simulated ? std::nullopt : heaviest;
}

}  // namespace

Job fit(const Device& device, const Kernel& kernel, const Form& form, const Wish& wish) {
  const Card& card = device.card();
  Job job{.kernel = &kernel, .form = &form};
  job.launch.block = fit_block(card, kernel, form, wish);
  job.problem = problem_for(card, kernel, wish.variant, job.launch.block);
  job.launch.grid = fit_grid(card, job, wish.grid);
  const uint32_t wished = form.shortfall() ? Wish::kAsManyAsFit : wish.blocks_per_sm;
  job.launch.blocks_per_sm =
      std::max(1U, std::min({wished, device.max_blocks_per_sm(job), divide_up(job.launch.grid, card.sm_count)}));
  return job;
}

std::optional<Job> refit(const Device& device, const Job& job) {
  const Card& card = device.card();
  const Kernel& kernel = *job.kernel;
  if (!kernel.applies(card.architecture)) return std::nullopt;
  if (!card.simulated && !kernel.needs.missing(card.architecture).empty()) return std::nullopt;
  const uint32_t variant = job.problem.variant;
  const bool cached = job.data == Data::cached;
  if (std::ranges::count(cached ? cached_variants(card, kernel) : fresh_variants(card, kernel, *job.form), variant) ==
      0)
    return std::nullopt;

  const Job fitted =
      cached ? fit(device, kernel, *job.form, {variant, job.launch.grid, job.launch.block, job.launch.blocks_per_sm})
             : fresh_job(device, kernel, *job.form, variant);
  Job result = job;
  result.problem.extent = fitted.problem.extent;
  result.launch.grid = fitted.launch.grid;
  result.launch.block = fitted.launch.block;
  result.launch.blocks_per_sm = fitted.launch.blocks_per_sm;
  return result;
}

Job full_waves(const Device& device, const Kernel& kernel, const Form& form, uint32_t variant, uint32_t waves) {
  const uint32_t resident = device.max_blocks_per_sm(fit(device, kernel, form, {.variant = variant}));
  return fit(device, kernel, form, {.variant = variant, .grid = device.card().sm_count * resident * waves});
}

Job fresh_job(const Device& device, const Kernel& kernel, const Form& form, uint32_t variant) {
  Job job = fit(device, kernel, form, {variant, device.card().sm_count, BlockSizes().most, 1});
  job.data = Data::fresh;
  return job;
}

std::vector<Job> fresh_jobs(const Device& device, const Kernel& kernel, const Form& form) {
  std::vector<Job> jobs;
  for (const uint32_t variant : fresh_variants(device.card(), kernel, form))
    jobs.push_back(fresh_job(device, kernel, form, variant));
  const auto also_cached = [](const Job& job) { return job.variant().runs_cached(); };
  if (!std::ranges::all_of(jobs, also_cached)) std::erase_if(jobs, also_cached);
  return jobs;
}

Job covering_job(const Device& device, const Kernel& kernel, const Form& form) {
  const std::vector<uint32_t> variants = cached_variants(device.card(), kernel);
  const auto found =
      std::ranges::find_if(variants, [&](uint32_t variant) { return fills(device.card(), kernel, variant); });
  return full_waves(device, kernel, form, found != variants.end() ? *found : 0, 1);
}

std::optional<Job> heaviest_job(const Device& device, const Kernel& kernel) {
  const auto variant = heaviest_variant(device.card(), kernel, cached_variants(device.card(), kernel));
  if (!variant) return heaviest_fresh_job(device, kernel);
  return full_waves(device, kernel, kernel.forms.front(), *variant, 4);
}

std::optional<Job> heaviest_fresh_job(const Device& device, const Kernel& kernel) {
  const Form& form = kernel.forms.front();
  const auto variant = heaviest_variant(device.card(), kernel, fresh_variants(device.card(), kernel, form));
  if (!variant) return std::nullopt;
  return fresh_job(device, kernel, form, *variant);
}

std::optional<Job> beside_walk(const Device& device, const Job& job) {
  const std::optional<BesideWalk>& sharing = job.kernel->load.beside_walk;
  if (!sharing) return std::nullopt;
  Job narrower = job;
  if (job.form->is_tiled())
    narrower.launch =
        fit(device, *job.kernel, *job.form, {job.problem.variant, job.launch.grid, sharing->block, 1}).launch;
  narrower.launch.stress = Stress::walk;
  narrower.adds_traffic = sharing->adds_traffic;
  return narrower;
}

Job edge_job(const Device& device, const Kernel& kernel, const Form& form, uint32_t edge) {
  const uint32_t sms = device.card().sm_count;
  const Wish edges[kEdgeCount] = {
      {.grid = sms * 8, .block = 256, .blocks_per_sm = 2},
      {.grid = sms * 8, .block = 256, .blocks_per_sm = 1},
      {.grid = 1, .block = 32},
      {.grid = 1, .block = 33},
      {.grid = 2, .block = 1},
      {.grid = sms * 16, .block = 128},
      {.grid = sms - 1, .block = 255},
      {.grid = sms, .block = 1024},
      {.grid = sms * 2 + 1, .block = 65},
      {.grid = sms * 64, .block = 32},
  };
  const std::vector<uint32_t> variants = cached_variants(device.card(), kernel);
  Wish wish = edges[edge];
  wish.variant = variants[edge % variants.size()];
  return fit(device, kernel, form, wish);
}

Job random_job(const Device& device, const Kernel& kernel, const Form& form, Dice& dice) {
  const auto pick = [&](const auto& list) { return list[dice.below(static_cast<uint32_t>(std::size(list)))]; };
  std::vector<uint32_t> variants = cached_variants(device.card(), kernel);
  // A variant that waits on purpose leaves the GPU idle, so it gets few of the turns.
  if (dice.below(16) != 0) {
    std::erase_if(variants,
                  [&](uint32_t variant) { return shape_of(device.card(), kernel, variant).wait.count() > 0; });
  }
  Wish wish{.variant = pick(variants), .block = pick(kBlockSizes)};
  const uint32_t limit = std::max(1U, device.max_blocks_per_sm(fit(device, kernel, form, wish)));
  const uint32_t occupancies[] = {1, 2, limit, 1 + dice.below(limit)};
  wish.blocks_per_sm = std::min(pick(occupancies), limit);

  const uint32_t sms = device.card().sm_count;
  const uint32_t wave = sms * wish.blocks_per_sm;
  const uint32_t grids[] = {1,    1 + dice.below(wave),        sms,
                            wave, wave + 1 + dice.below(wave), wave * (2 + dice.below(7))};
  wish.grid = pick(grids);

  Job job = fit(device, kernel, form, wish);
  job.launch.rotation = dice.below(1U << 16);
  if (form.is_routine()) {
    job.launch.algorithm = dice.below(kAlgorithms);
  } else {
    job.launch.stress = dice.below(4) == 0 ? Stress::scratch : Stress::none;
    job.launch.shuffled_threads = form.is_tiled() && dice.below(4) == 0;
  }
  return job;
}

std::vector<uint32_t> cached_variants(const Card& card, const Kernel& kernel) {
  std::vector<uint32_t> variants = variants_where(card, kernel, std::mem_fn(&Variant::runs_cached));
  if (!card.simulated) return variants;
  const auto covering = std::ranges::find_if(variants, [&](uint32_t variant) { return fills(card, kernel, variant); });
  if (covering == variants.begin() || covering == variants.end()) return {0};
  return {0, *covering};
}

std::vector<uint32_t> fresh_variants(const Card& card, const Kernel& kernel, const Form& form) {
  if (card.sm_count < kLeastVoters) return {};
  std::vector<uint32_t> variants =
      variants_where(card, kernel, [&](const Variant& variant) { return variant.runs_fresh(form); });
  if (card.simulated && !variants.empty()) return {variants.front()};
  return variants;
}

bool may_fault(const Card& card, const Form& form) {
  const auto [given, used, always_faults] = form.shortfall().value_or(Shortfall());
  return always_faults || divide_up(given, card.shared_unit) * card.shared_unit < used;
}

}  // namespace gpusoak
