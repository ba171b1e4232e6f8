#include "daemon/worker/golden_pool.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace gpusoak {
namespace {

/// Seeds roll every minute or two. Writing each one would wear a disk out for nothing.
constexpr auto kStoreInterval = std::chrono::hours(1);
constexpr auto kLeastPause = std::chrono::milliseconds(250);

}  // namespace

GoldenPool::GoldenPool(const std::string& cache_dir, uint64_t seed, bool fixed_seed, Notify notify)
    : seed_(seed), fixed_seed_(fixed_seed), notify_(std::move(notify)) {
  if (!cache_dir.empty()) cache_.emplace(cache_dir).prune();
}

std::shared_ptr<Golden> GoldenPool::held(const Kernel& kernel, const Problem& problem) {
  const std::scoped_lock lock(mutex_);
  const auto found = slots_.find({&kernel, problem.variant, problem.extent});
  return found == slots_.end() ? nullptr : found->second.golden;
}

std::shared_ptr<Golden> GoldenPool::current(const Kernel& kernel, Problem problem) {
  if (auto golden = held(kernel, problem)) return golden;
  problem.seed = mix(seed_);
  auto [entry, rejected] = cache_ ? cache_->load(kernel, problem) : GoldenCache::Lookup();
  if (entry && (!fixed_seed_ || entry->seed == problem.seed)) {
    problem.seed = entry->seed;
    return install(kernel, problem, std::move(entry->words), false);
  }
  if (!rejected.empty()) {
    notify_({Note::golden_rebuilt,
             fmt::format("{} {}; rebuilding it", cache_->path_of(kernel, problem).string(), rejected)});
  }
  return install(kernel, problem, compute_golden(kernel, problem), true);
}

std::shared_ptr<Golden> GoldenPool::exact(const Kernel& kernel, const Problem& problem) {
  if (auto golden = held(kernel, problem); golden && golden->problem == problem) return golden;
  return std::make_shared<Golden>(Golden{problem, compute_golden(kernel, problem)});
}

std::shared_ptr<Golden> GoldenPool::repair(const Kernel& kernel, const Problem& problem, std::vector<Word> words) {
  notify_({Note::golden_rebuilt, fmt::format("the golden of {} was wrong; rebuilt it", kernel.name)});
  return install(kernel, problem, std::move(words), true);
}

std::shared_ptr<Golden> GoldenPool::install(const Kernel& kernel, const Problem& problem, std::vector<Word> words,
                                            bool store) {
  auto golden = std::make_shared<Golden>(Golden{problem, std::move(words)});
  try {
    if (store && cache_) cache_->store(kernel, problem, golden->words);
  } catch (const std::system_error& error) {
    notify_({Note::warning, fmt::format("testing goes on without caching a golden: {}", error.what())});
  }
  const std::scoped_lock lock(mutex_);
  Slot& slot = slots_[{&kernel, problem.variant, problem.extent}];
  if (store || !slot.golden) slot.stored = Clock::now();
  slot.golden = golden;
  slot.turn = ++turns_;
  return golden;
}

void GoldenPool::roll() {
  std::unique_lock lock(mutex_);
  if (slots_.empty()) return;
  const auto [key, slot] = *std::ranges::min_element(slots_, {}, [](const auto& entry) { return entry.second.turn; });
  lock.unlock();
  const Kernel& kernel = *std::get<const Kernel*>(key);
  Problem problem = slot.golden->problem;
  // The run's seed goes in, so that two runs that start from one cache soon part ways.
  problem.seed = mix(problem.seed ^ seed_);
  install(kernel, problem, compute_golden(kernel, problem), Clock::now() - slot.stored > kStoreInterval);
}

void GoldenPool::keep_rolling() {
  roller_ = std::jthread([this](const std::stop_token& stop) {
    setpriority(PRIO_PROCESS, 0, 19);  // on Linux, only this thread
    for (Clock::duration pause = kLeastPause;;) {
      std::unique_lock lock(mutex_);
      if (pause_.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) return;
      lock.unlock();
      const auto start = Clock::now();
      roll();
      pause = std::max<Clock::duration>(kLeastPause, 9 * (Clock::now() - start));
    }
  });
}

}  // namespace gpusoak
