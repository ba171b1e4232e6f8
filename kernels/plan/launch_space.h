// The launches that a kernel can have on a card: named ones, the edges, and random ones.
#pragma once

#include "kernels/device/device.h"

namespace gpusoak {

/// A launch as one would wish it. fit() makes it one that the kernel and the card allow.
struct Wish {
  uint32_t variant = 0;
  uint32_t grid = 1;
  uint32_t block = 256;
  uint32_t blocks_per_sm = kAsManyAsFit;

  static constexpr uint32_t kAsManyAsFit = 1024;
};

/// A job with no seed yet. Its blocks per SM are what can really be resident, given its grid.
Job fit(const Device& device, const Kernel& kernel, const Form& form, const Wish& wish);

/// A job from elsewhere, as close to its launch as this card allows. Nothing if the card can't run its problem.
std::optional<Job> refit(const Device& device, const Job& job);

/// `waves` times as many blocks as can be resident at once, which reaches every SM.
Job full_waves(const Device& device, const Kernel& kernel, const Form& form, uint32_t variant, uint32_t waves);

/// Fresh trials of a variant that has them: the largest block, once on each SM.
Job fresh_job(const Device& device, const Kernel& kernel, const Form& form, uint32_t variant);
/// Those of a form's fresh jobs that are worth the time: if some variants exist only for fresh trials, just these.
std::vector<Job> fresh_jobs(const Device& device, const Kernel& kernel, const Form& form);
/// The cheapest cached job that reaches every SM.
Job covering_job(const Device& device, const Kernel& kernel, const Form& form);

/// The cached variant with the most work that the card's workspace holds, at the launch that gives it most speed.
/// Failing that, the fresh one.
std::optional<Job> heaviest_job(const Device& device, const Kernel& kernel);
std::optional<Job> heaviest_fresh_job(const Device& device, const Kernel& kernel);

/// The job at a launch that leaves room for the walk on every SM, if its kernel has one.
std::optional<Job> beside_walk(const Device& device, const Job& job);

constexpr uint32_t kEdgeCount = 10;
Job edge_job(const Device& device, const Kernel& kernel, const Form& form, uint32_t edge);
Job random_job(const Device& device, const Kernel& kernel, const Form& form, Dice& dice);

/// The variants that a card runs cached trials of, and fresh ones. A simulated card takes only the cheapest.
std::vector<uint32_t> cached_variants(const Card& card, const Kernel& kernel);
std::vector<uint32_t> fresh_variants(const Card& card, const Kernel& kernel, const Form& form);

/// Whether a form's launch can be expected to fault on this card, and so raise an Xid.
bool may_fault(const Card& card, const Form& form);

}  // namespace gpusoak
