#include "daemon/supervisor/card_schedule.h"

#include <algorithm>
#include <cmath>

namespace gpusoak {
namespace {

/// A worker that has just ended may still be in the census.
constexpr double kCensusLag = 0.5;

bool has_had_a_turn(const Gpu& gpu, const SubjectName& capsule) {
  const bool is_cleared = capsule.is_check() && gpu.standing.total_of(capsule).covered_by == 0;
  return gpu.work.subjects.at(capsule).tally.trials > 0 && !is_cleared;
}

Resumption resumption_of(const Gpu& gpu) {
  Resumption resumption{gpu.worker.plan_position};
  for (const auto& [subject, total] : gpu.standing.totals) {
    if (subject.is_check()) resumption.covered_at[subject.kernel()] = total.covered_at;
  }
  return resumption;
}

}  // namespace

CardSchedule::CardSchedule(const Spawner& spawn, Node& node, uint64_t plan_seed, std::string cache_dir,
                           std::function<void()> changed)
    : spawn_(spawn),
      node_(node),
      plan_seed_(plan_seed),
      cache_dir_(std::move(cache_dir)),
      changed_(std::move(changed)),
      links_(spawn, node, [this](const Message& message) { hear_of_links(message); }) {}

void CardSchedule::add_new_cards() {
  for (const Gpu* const gpu : node_.cards().selected()) {
    const auto changed = [this, gpu] {
      report(slots_.at(gpu->uuid()));
      changed_();
    };
    slots_.try_emplace(gpu->uuid(), Slot{*gpu, {spawn_, node_.checks(), *gpu, changed}});
  }
}

void CardSchedule::reconfigure() {
  const Assignment before = std::exchange(common_, common_assignment());
  if (encode(before) != encode(common_)) stop();
  reserved_.clear();
  links_.stop();
  add_new_cards();
  report_all();
}

void CardSchedule::advance(double seconds) {
  links_.advance(seconds);
  take_cards_from_links();
  give_cards_to_links();
  for (auto& [uuid, slot] : slots_) {
    slot.since_worker = has_worker(uuid) ? 0 : slot.since_worker + seconds;
    if (slot.since_worker >= kCensusLag && slot.gpu.watch.processes) slot.yield_left -= seconds;
    // Under a hold, whoever releases it says when the GPU is idle.
    if (!slot.gpu.usage.holds.empty()) slot.yield_left = 0;
    look_for_other_process(slot);
    slot.is_announced &= !slot.gpu.usage.holds.empty() || slot.yield_left > 0;
    slot.keeper.advance(seconds);
    hand_on(slot);
  }
  take_cards_from_links();
  report_all();
}

void CardSchedule::give_way() {
  for (auto& [uuid, slot] : slots_) {
    slot.is_announced |= !slot.gpu.usage.holds.empty();
    if (has_worker(uuid)) look_for_other_process(slot);
    if (!slot.is_available()) slot.keeper.stop();
  }
  take_cards_from_links();
  report_all();
}

void CardSchedule::discard(const std::string& uuid) {
  if (slots_.contains(uuid)) slots_.at(uuid).keeper.discard();
  links_.discard();
  report_all();
}

void CardSchedule::restart(const std::string& uuid) {
  if (slots_.contains(uuid)) slots_.at(uuid).keeper.stop();
  links_.stop();
  report_all();
}

void CardSchedule::stop() {
  for (auto& [uuid, slot] : slots_) slot.keeper.stop();
  reserved_.clear();
  links_.stop();
  report_all();
}

CardSchedule::User CardSchedule::next_user(const Slot& slot) const {
  if (!slot.is_available()) return User::nobody;
  if (is_reserved(slot) || is_with_links(slot)) return User::links;
  if (node_.checks().subjects().empty()) return User::nobody;
  return capsules_due(slot) ? User::capsules : User::checks;
}

void CardSchedule::hand_on(Slot& slot) {
  WorkerKeeper& keeper = slot.keeper;
  if (slot.defect != slot.gpu.found.defect) keeper.stop();
  slot.defect = slot.gpu.found.defect;
  const User next = next_user(slot);
  if (next == User::nobody || next == User::links) return keeper.stop();
  // A capsule worker ends by itself.
  if (next == User::capsules && keeper.is_working() && !keeper.runs_capsules()) keeper.stop();
  if (keeper.may_start() && slot.is_idle()) keeper.start(assignment_for(slot));
}

void CardSchedule::look_for_other_process(Slot& slot) {
  const Gpu& gpu = slot.gpu;
  // By count and not by process id, since NVML's ids may belong to another namespace.
  const bool is_listed = !gpu.found.simulated && (has_worker(gpu.uuid()) || slot.since_worker < kCensusLag);
  if (gpu.watch.processes.value_or(0) <= (is_listed ? 1U : 0U) || !gpu.is_usable()) return;
  if (slot.yield_left <= 0 && gpu.usage.holds.empty())
    log::info("{}: another process is using it; stepping aside", gpu.name());
  slot.yield_left = node_.policy().idle_after(slot.is_announced);
}

bool CardSchedule::has_worker(const std::string& uuid) {
  const auto slot = slots_.find(uuid);
  if (slot == slots_.end()) return false;
  return slot->second.keeper.has_worker() || (is_with_links(slot->second) && links_.has_worker());
}

bool CardSchedule::has_any_worker() {
  return std::ranges::any_of(slots_, [&](const auto& slot) { return has_worker(slot.first); });
}

bool CardSchedule::is_hopeless(const Gpu& gpu) const {
  const Slot& slot = slots_.at(gpu.uuid());
  const bool is_unreadable = !slot.keeper.has_started() && gpu.standing.is_blind() && !gpu.watch.survey.error.empty();
  return !gpu.is_usable() || !gpu.usage.holds.empty() || gpu.awaits_repair() || slot.keeper.has_given_up() ||
         std::isinf(slot.yield_left) || is_unreadable;
}

Activity CardSchedule::activity_of(const Slot& slot) const {
  if (!slot.gpu.is_usable()) return Activity::unavailable;
  if (!slot.gpu.usage.holds.empty()) return Activity::paused;
  if (slot.yield_left > 0) return Activity::yielded;
  if (slot.gpu.watch.cooling) return Activity::cooling;
  const bool is_loaded = is_with_links(slot) ? links_.is_ready() && !links_.is_stalled()
                                             : slot.keeper.is_working() && !slot.keeper.is_stalled();
  return is_loaded ? Activity::testing : Activity::unavailable;
}

void CardSchedule::report(Slot& slot) {
  WorkerKeeper& keeper = slot.keeper;
  const Activity activity = activity_of(slot);
  const bool is_stalled = is_with_links(slot) ? links_.is_stalled() : keeper.is_stalled();
  const bool expects_worker = !keeper.has_started() || keeper.has_process() || is_reserved(slot) || is_with_links(slot);
  node_.usage().set_activity(slot.gpu, activity, activity == Activity::unavailable && !is_stalled && expects_worker,
                             keeper.accepts_questions() && !slot.gpu.watch.cooling, keeper.runs_capsules());
}

void CardSchedule::report_all() {
  for (auto& [uuid, slot] : slots_) report(slot);
}

Assignment CardSchedule::common_assignment() const {
  const Config& config = node_.config();
  return {.order = Soak{.subjects = node_.checks().subjects(), .data_seed = config.seed, .cache_dir = cache_dir_},
          .plan_seed = plan_seed_,
          .memory = config.memory.value_or(MemoryRequest{.share = node_.policy().has_end() || config.hooks ? 0.9 : 0}),
          .duty = config.duty,
          .allow_faults = config.allow_faults,
          .hang_seconds = config.hang_timeout,
          .mps = config.mps,
          .cublaslt = config.cublaslt};
}

Assignment CardSchedule::assignment_for(const Slot& slot) {
  const Gpu& gpu = slot.gpu;
  Assignment assignment = common_;
  assignment.uuid = gpu.uuid();
  assignment.pci = gpu.identity().pci;
  assignment.simulated = gpu.found.simulated;
  assignment.injections = injections_for(node_.config(), gpu.identity());
  if (slot.defect) assignment.injections.push_back(*slot.defect);
  Soak& soak = std::get<Soak>(assignment.order);
  soak.fresh_seed = node_.recorder().new_seed();
  soak.walked = gpu.standing.walked();
  if (!node_.policy().has_end()) soak.resumption = resumption_of(gpu);
  soak.burn_in_seconds = node_.policy().heating_seconds(node_.seconds_run());
  std::erase_if(soak.subjects,
                [&](const SubjectName& name) { return name.is_capsule() || gpu.work.switched_off.contains(name); });
  const std::optional<CapsuleSoak> capsules = capsules_due(slot);
  if (capsules) assignment.order = *capsules;
  for (const auto& [subject, total] : gpu.standing.totals) {
    if (total.evidence.search && gpu.runs(subject.kernel()) && subject.is_capsule() == capsules.has_value())
      assignment.searches.push_back(*total.evidence.search);
  }
  return assignment;
}

std::optional<CapsuleSoak> CardSchedule::capsules_due(const Slot& slot) const {
  const Gpu& gpu = slot.gpu;
  CapsuleSoak all{.seconds = node_.policy().capsule_seconds(node_.seconds_run())};
  CapsuleSoak first_pass;
  for (const CapsuleInfo& capsule : node_.config().capsules) {
    const auto work = gpu.work.subjects.find(capsule.task.subject);
    if (work == gpu.work.subjects.end() || !work->second.selected) continue;
    all.tasks.push_back(capsule.task);
    if (!has_had_a_turn(gpu, capsule.task.subject)) first_pass.tasks.push_back(capsule.task);
  }
  if (all.tasks.empty()) return std::nullopt;
  if (!first_pass.tasks.empty()) return first_pass;
  const bool are_alone = std::ranges::none_of(
      gpu.work.subjects, [](const auto& entry) { return entry.second.selected && !entry.first.is_capsule(); });
  const bool is_their_time =
      node_.policy().are_capsules_due(node_.seconds_run(), slot.keeper.since_capsules(), node_.has_first_pass(gpu));
  return are_alone || is_their_time ? std::optional(all) : std::nullopt;
}

bool CardSchedule::is_with_links(const Slot& slot) const {
  return std::ranges::count(links_.uuids(), slot.gpu.uuid()) > 0;
}

bool CardSchedule::is_reserved(const Slot& slot) const { return std::ranges::count(reserved_, slot.gpu.uuid()) > 0; }

std::vector<std::string> CardSchedule::idle_cards() const {
  std::vector<std::string> uuids;
  for (const Gpu* const gpu : node_.cards().selected()) {
    if (slots_.contains(gpu->uuid()) && slots_.at(gpu->uuid()).is_idle() && gpu->may_be_linked())
      uuids.push_back(gpu->uuid());
  }
  return uuids;
}

bool CardSchedule::are_links_due(std::span<const std::string> uuids) const {
  const bool loopback = node_.config().loopback;
  if (node_.links().checks().empty() || uuids.size() < (loopback ? 1 : 2) || links_.is_resting()) return false;
  const double now = node_.seconds_run();
  LinkNeed need{.are_alone = node_.checks().subjects().empty(),
                .have_started = links_.has_started(),
                .are_awaited = node_.policy().cuts_links_short(now) && !node_.cards_awaiting_links().empty(),
                .cards_are_ready = true};
  for (const std::string& from : uuids) {
    const Gpu& gpu = node_.cards().at(from);
    for (const std::string& to : uuids) {
      const double passed_at = gpu.links.to(to).passed_at.value_or(-std::numeric_limits<double>::infinity());
      need.are_overdue |= (from != to || loopback) && now - passed_at > kLinkIntervalSeconds;
    }
  }
  // This is asked at every tick, and a first pass takes longest to tell.
  if (!node_.policy().are_links_due(now, need)) return false;
  need.cards_are_ready = std::ranges::all_of(uuids, [&](const std::string& uuid) {
    return node_.has_first_pass(node_.cards().at(uuid)) || is_hopeless(node_.cards().at(uuid));
  });
  return node_.policy().are_links_due(now, need);
}

void CardSchedule::take_cards_from_links() {
  const auto is_idle = [&](const std::string& uuid) { return slots_.at(uuid).is_idle(); };
  if (!std::ranges::all_of(reserved_, is_idle)) reserved_.clear();
  if (!std::ranges::all_of(links_.uuids(), is_idle)) links_.stop();
}

void CardSchedule::give_cards_to_links() {
  if (!links_.uuids().empty()) return;
  if (reserved_.empty()) {
    const std::vector<std::string> uuids = idle_cards();
    if (!are_links_due(uuids)) return links_due_since_.reset();
    if (!links_due_since_) links_due_since_ = node_.seconds_run();
    // A batch that hangs, or a mismatch that awaits other cards' opinions, needs the cards' own workers.
    if (!node_.has_finished_since(*links_due_since_)) return;
    links_due_since_.reset();
    reserved_at_ = node_.seconds_run();
    reserved_ = uuids;
  }
  if (std::ranges::any_of(reserved_, [&](const std::string& uuid) { return has_worker(uuid); })) return;
  Assignment assignment = common_;
  // One pass in a quarter of an hour is within any duty cycle.
  if (!node_.checks().subjects().empty()) assignment.duty = 1;
  links_.start(assignment, std::exchange(reserved_, {}));
}

void CardSchedule::hear_of_links(const Message& message) {
  const RunPolicy& policy = node_.policy();
  const bool ends_pass = std::holds_alternative<LinkPassDone>(message);
  const bool ends_batch = ends_pass || std::holds_alternative<Crossed>(message);
  const bool is_cut_short = ends_batch && links_.has_made_a_pass() && policy.cuts_links_short(node_.seconds_run());
  const bool is_done = ends_pass && (!policy.links_go_on(reserved_at_, node_.checks().subjects().empty()) ||
                                     idle_cards() != links_.uuids());
  if (is_cut_short || is_done) links_.stop();
  report_all();
  changed_();
}

}  // namespace gpusoak
