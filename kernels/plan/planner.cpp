#include "kernels/plan/planner.h"

#include <algorithm>
#include <utility>

#include "kernels/instructions/row.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

/// Short batches while a first verdict is awaited; later, long enough that building their graphs costs little.
constexpr auto kFreshCoverTime = 4ms;
constexpr auto kCoverTime = 12ms;
constexpr auto kEdgeTime = 25ms;
constexpr auto kSweepTime = 100ms;
constexpr auto kHeavyFreshTime = 300ms;
/// Each rating is three such batches, so that one which was disturbed doesn't count.
constexpr auto kRatedTime = 60ms;
/// A card needs this long to find the clock that its power limit allows.
constexpr auto kSettlingTime = 400ms;
/// Health warnings compare these with the card's peaks, so even a short run has them. Other goldens take too long.
constexpr std::string_view kRatedEarly[] = {"fp32", "memory", "pcie"};
constexpr auto kHotTime = 500ms;
/// Halves of the load steps' periods. Each period gets about kLoadStepTime.
constexpr std::chrono::milliseconds kLoadHalfPeriods[] = {10ms, 50ms, 250ms, 1000ms};
constexpr auto kLoadStepTime = 2s;

/// The unbroken stretch at the power limit is a third of a burn-in and at least this long. Hot jobs take turns in it.
constexpr Seconds kLeastStretch = 24s;
constexpr Seconds kStretchTurn = 3s;
/// From this length on, every launch shape and every fresh trial has had a turn before the stretch begins.
constexpr Seconds kLongBurnIn = 4min;
/// A little over a tenth of a burn-in, since the run ends between two turns.
constexpr double kMemoryShare = 0.11;
/// Of the time outside the stretch. It keeps the card hot while the light checks run.
constexpr double kHeatShare = 0.45;
/// The same where the walk runs beside the heat, and so gets no time of its own.
constexpr double kHeatShareWithWalk = 0.535;
/// Of this many hot turns outside the stretch, one goes to a job that has the SMs to itself. Such jobs draw less power.
constexpr uint32_t kTurnsPerHotAlone = 7;
/// The card idles for a moment after each launch of the walk, so those in the stretch are long.
constexpr auto kStretchWalkTime = 1s;
/// The memory check runs at half speed beside the walk, and gets more time to keep over half of its trials.
constexpr double kMemoryShareWithWalk = 0.135;
/// With that much heat, the other checks have less time. Their batches are shortened, so that all still get a turn.
constexpr double kLightBatchShare = 0.6;
/// The walk's own time, as a share of the other checks' time. They keep over half of their trials.
constexpr double kWalkShare = 0.8;
constexpr auto kTurn = 800ms;

bool has_rows(const Device& device, const Kernel& kernel) {
  return !rows_of(kernel.name, device.card().architecture).empty();
}

/// The heavy jobs of the hottest kernels. Fresh ones come first, since they don't wait for a golden.
std::vector<Job> hottest_jobs(const Device& device, std::span<const Job> heavy) {
  Heat hottest = Heat::high;
  for (const Job& job : heavy) hottest = std::max(hottest, job.kernel->load.heat);
  std::vector<Job> jobs;
  for (const Job& job : heavy) {
    if (job.kernel->load.heat != hottest) continue;
    if (const auto fresh = heaviest_fresh_job(device, *job.kernel)) jobs.push_back(*fresh);
    if (job.data == Data::cached) jobs.push_back(job);
  }
  std::stable_partition(jobs.begin(), jobs.end(), std::mem_fn(&Job::compares_sms));
  return jobs;
}

}  // namespace

Planner::Planner(const Device& device, std::vector<Subject> subjects, uint64_t seed, std::optional<Seconds> burn_in,
                 const Resumption& resumption)
    : device_(device), subjects_(std::move(subjects)), dice_(seed), burn_in_(burn_in) {
  for (const Subject& subject : subjects_) {
    if (!subject.form->is_reproducer()) checks_.push_back(subject);
    if (subject.form != &subject.kernel->forms.front()) continue;
    const std::optional<Job> job = heaviest_job(device, *subject.kernel);
    if (job) heavy_.push_back(*job);
    if (burn_in && subject.form->fills_workspace()) memory_ = job;
  }
  if (burn_in) hot_ = hottest_jobs(device, heavy_);
  walks_ = std::ranges::any_of(checks_, [&](const Subject& check) { return has_rows(device, *check.kernel); });
  if (walks_) share_heat_with_walk();
  if (!hot_.empty()) stretch_ = std::max(kLeastStretch, burn_in.value_or(0s) / 3);
  // Tiled checks first: their goldens are quick, so the first verified trial doesn't wait for a library to load.
  std::stable_partition(checks_.begin(), checks_.end(), [](const Subject& check) { return check.form->is_tiled(); });
  resume(resumption);
}

/// Every worker covers the card first, since the last job may have left it damaged.
void Planner::resume(const Resumption& resumption) {
  add_cover();
  std::deque<Step> cover = std::exchange(queue_, {});
  std::ranges::stable_sort(cover, {}, [&](const Step& step) {
    const auto found = resumption.covered_at.find(step.job.kernel->name);
    return found == resumption.covered_at.end() ? 0 : found->second;
  });
  const PlanPosition& from = resumption.position;
  for (Step& step : cover) step.position = from;

  if (from.cycle == 0) {
    add_opening();
  } else {
    cycle_ = from.cycle - 1;
    add_cycle();
  }
  queue_.erase(queue_.begin(), queue_.begin() + std::min<ptrdiff_t>(from.steps, std::ssize(queue_)));
  opening_ = std::min(opening_, queue_.size()) + cover.size();
  queue_.insert(queue_.begin(), cover.begin(), cover.end());
}

void Planner::number_steps() {
  for (uint32_t place = 0; place < queue_.size(); ++place) queue_[place].position = {cycle_, place + 1};
}

void Planner::share_heat_with_walk() {
  if (memory_) memory_ = beside_walk(device_, *memory_).value_or(*memory_);
  for (const Job& job : hot_) {
    const std::optional<Job> narrower = job.data == Data::fresh ? beside_walk(device_, job) : std::nullopt;
    if (narrower) {
      hot_beside_walk_.push_back(*narrower);
    } else {
      hot_alone_.push_back(job);
    }
  }
  if (hot_alone_.empty()) hot_alone_ = hot_;
}

bool Planner::owes_walk(const Step& finished, const TimeSpent& spent) const {
  // What follows these phases has to come at once, or on a card that is still hot.
  constexpr Phase kFollowedAtOnce[] = {Phase::cover, Phase::sustained, Phase::heat, Phase::speed};
  if (!walks_ || !hot_beside_walk_.empty() || std::ranges::count(kFollowedAtOnce, finished.phase) > 0) return false;
  Seconds others = spent.total();
  for (const Phase phase : {Phase::walk, Phase::sustained, Phase::heat, Phase::memory}) others -= spent.in(phase);
  return spent.in(Phase::walk) < kWalkShare * others;
}

Step Planner::next(const TimeSpent& spent) {
  if (opening_ > 0) {
    --opening_;
    return take_queued();
  }
  if (spent.in(Phase::sustained) < stretch_) return next_in_stretch();
  if (queue_.empty()) add_cycle();
  if (const std::optional<Step> step = may_wait(queue_.front()) ? overdue(spent) : std::nullopt) return *step;
  return take_queued();
}

/// A check that is meant to follow a hot job has to come at once. So do the first speeds after the stretch: the card is
/// then at its hottest, and limits need them before capsules take the rest of a burn-in.
bool Planner::may_wait(const Step& step) const {
  return step.phase != Phase::after_heat && (step.phase != Phase::speed || cycle_ > 1);
}

Step Planner::take_queued() {
  Step step = queue_.front();
  queue_.pop_front();
  constexpr Phase kLight[] = {Phase::edges, Phase::sweep, Phase::fresh, Phase::beside_heat};
  if (!hot_beside_walk_.empty() && std::ranges::count(kLight, step.phase) > 0)
    step.budget.time = std::chrono::duration_cast<std::chrono::microseconds>(kLightBatchShare * step.budget.time);
  return step;
}

std::optional<Step> Planner::overdue(const TimeSpent& spent) {
  const double memory_share = walks_ ? kMemoryShareWithWalk : kMemoryShare;
  if (memory_ && spent.in(Phase::memory) < memory_share * spent.total()) return Step{*memory_, Phase::memory, {kTurn}};
  const double heat_share = hot_beside_walk_.empty() ? kHeatShare : kHeatShareWithWalk;
  if (!hot_.empty() && spent.in(Phase::heat) < heat_share * (spent.total() - spent.in(Phase::sustained)))
    return next_heat();
  return std::nullopt;
}

Job Planner::next_hot_job() {
  if (hot_beside_walk_.empty()) return hot_[hot_turn_++ % hot_.size()];
  return hot_beside_walk_[hot_turn_++ % hot_beside_walk_.size()];
}

Step Planner::next_heat() {
  ++heat_turns_;
  const bool is_alone = !hot_beside_walk_.empty() && heat_turns_ % kTurnsPerHotAlone == 0;
  const Job job = is_alone ? hot_alone_[(heat_turns_ / kTurnsPerHotAlone - 1) % hot_alone_.size()] : next_hot_job();
  return {job, Phase::heat, {kTurn}};
}

Step Planner::next_in_stretch() {
  const Job job = next_hot_job();
  return {job, Phase::sustained, {job.launch.stress == Stress::walk ? kStretchWalkTime : kHotTime}, kStretchTurn};
}

void Planner::add_opening() {
  // The first edges are those at which occupancy bugs show. A short burn-in then gets to full power early.
  add_edges(0, 2);
  for (const Job& job : heavy_) {
    if (std::ranges::count(kRatedEarly, job.kernel->name) > 0) add_rated(job);
  }
  opening_ = queue_.size();
  add_fresh();
  add_edges(2, kEdgeCount);
  if (hot_.empty() || burn_in_ >= kLongBurnIn) opening_ = queue_.size();
  number_steps();
}

void Planner::add_cycle() {
  if (cycle_ > 0) add_cover();
  ++cycle_;
  for (const Job& job : heavy_) add_rated(job);
  for (int round = 0; round < (hot_.empty() ? 4 : 1); ++round) {
    add_sweep();
    add_fresh();
  }
  if (!hot_.empty()) {
    add_load_steps();
    add_checks_near_heat();
    add_fresh();
  }
  number_steps();
}

void Planner::add_cover() {
  for (const auto& [kernel, form] : checks_) {
    // Fresh trials come first, so that a pass always has some behind it.
    const std::vector<Job> fresh = fresh_jobs(device_, *kernel, *form);
    if (!fresh.empty()) queue_.push_back({fresh.front(), Phase::cover, {kFreshCoverTime}});
    // The memory check needs a trial for each of its patterns, however long they take.
    const Job job = covering_job(device_, *kernel, *form);
    queue_.push_back(
        {job, Phase::cover, form->fills_workspace() ? Budget{.trials = job.shape().tiles} : Budget{kCoverTime}});
  }
}

void Planner::add_edges(uint32_t from, uint32_t to) {
  for (uint32_t edge = from; edge < to; ++edge) {
    for (const auto& [kernel, form] : subjects_) {
      // A routine has no launch shape, so its edges are its variants.
      if (form->is_routine() && edge >= cached_variants(device_.card(), *kernel).size()) continue;
      queue_.push_back({edge_job(device_, *kernel, *form, edge), Phase::edges, {kEdgeTime}});
    }
  }
}

void Planner::add_sweep() {
  for (const auto& [kernel, form] : subjects_) {
    queue_.push_back({random_job(device_, *kernel, *form, dice_), Phase::sweep, {kSweepTime}});
  }
}

void Planner::add_fresh() {
  const auto is_heavy = [](const Job& job) { return job.compares_sms() && job.work_per_trial() > 0; };
  for (const auto& [kernel, form] : checks_) {
    // Every variant that runs at its units' full speed, and one of the others.
    std::vector<Job> jobs = fresh_jobs(device_, *kernel, *form);
    for (const Job& job : jobs) {
      if (is_heavy(job)) queue_.push_back({job, Phase::fresh, {kHeavyFreshTime}});
    }
    std::erase_if(jobs, is_heavy);
    if (jobs.empty()) continue;
    Job job = jobs[dice_.below(static_cast<uint32_t>(jobs.size()))];
    if (form->is_routine()) job.launch.algorithm = dice_.below(kAlgorithms);
    queue_.push_back({job, Phase::fresh, {kSweepTime}});
  }
}

void Planner::add_rated(const Job& job) {
  const Seconds settling = job.kernel->load.heat == Heat::none ? 0s : kSettlingTime;
  queue_.push_back({.job = job,
                    .phase = Phase::speed,
                    .budget = {kRatedTime},
                    .duration = settling + 2.5 * kRatedTime,
                    .rated_after = settling});
}

void Planner::add_checks_near_heat() {
  for (const auto& [kernel, form] : checks_) {
    if (form->is_routine()) continue;
    const std::vector<Job>& hot = hot_beside_walk_.empty() ? hot_ : hot_beside_walk_;
    queue_.push_back({hot[cycle_ % hot.size()], Phase::heat, {2 * kSweepTime}});
    Job job = random_job(device_, *kernel, *form, dice_);
    queue_.push_back({job, Phase::after_heat, {kEdgeTime}});
    job.launch.stress = Stress::heat;
    queue_.push_back({job, Phase::beside_heat, {kSweepTime}});
  }
}

void Planner::add_load_steps() {
  for (const auto half : kLoadHalfPeriods) {
    queue_.push_back({hot_[cycle_ % hot_.size()], Phase::load_steps, {half}, kLoadStepTime - half, half});
  }
}

}  // namespace gpusoak
