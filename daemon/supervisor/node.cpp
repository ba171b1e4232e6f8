#include "daemon/supervisor/node.h"

#include <algorithm>

#include "daemon/supervisor/places.h"

namespace gpusoak {
namespace {

constexpr const char* kNoAnswerYet = "the driver hasn't answered yet";

}  // namespace

Node::Node(const Config& config, Ledger& ledger, const Origin& origin)
    : config_(config),
      policy_(RunPolicy::of(config)),
      recorder_(config, ledger, origin),
      standing_(recorder_.ledger().standing(kNodeTarget)) {
  cards_.recall();
  checks_.review_cards();
}

Gpu Node::assemble(const std::string& uuid) {
  const auto& [watch, health] = watcher_.record_of(uuid);
  const auto& [worker, work] = checks_.record_of(uuid);
  return {recorder_.ledger().standing(uuid),
          watch,
          health,
          worker,
          work,
          links_.record_of(uuid),
          usage_.record_of(uuid),
          limits_.record_of(uuid)};
}

void Node::take_inventory(const Inventory& inventory) {
  const CardChanges changes = cards_.take(inventory);
  watcher_.take(changes);
  limits_.take(changes);
  checks_.review_cards();
}

void Node::take_survey(const Survey& survey) {
  watcher_.take(survey);
  checks_.settle_suspicions();
}

void Node::reconfigure() {
  cards_.select_again();
  checks_.reconfigure();
  links_.reconfigure();
  if (const std::optional<Inventory> inventory = cards_.inventory()) take_inventory(*inventory);
}

void Node::clear(std::span<const GpuIdentity> cards) {
  for (const GpuIdentity& id : cards) {
    const Gpu& gpu = cards_.at(id.uuid);
    recorder_.append(gpu, Cleared{standing_.latest<StateLost>().value_or(EntryOf<StateLost>()).time});
    if (gpu.standing.latest<Gone>()) recorder_.append(gpu, Gone{.retired = true});
    links_.explain_suspicions(gpu, gpu.name() + " has been cleared");
    forget(gpu);
  }
}

void Node::forget(const Gpu& gpu) {
  investigator_.forget(gpu);
  links_.forget(gpu);
  checks_.forget(gpu);
}

void Node::advance(UnixTime now, double seconds) {
  recorder_.advance(now, seconds);
  for (const Gpu* const gpu : cards_.selected()) usage_.advance(*gpu, seconds);
  watcher_.keep_watch();
  checks_.settle_suspicions();
}

Situation Node::situation_of(const Gpu& gpu, const std::set<std::string>& awaiting_links) const {
  const std::optional<Inventory>& inventory = cards_.inventory();
  const Usage& usage = gpu.usage;
  Situation situation{.now = recorder_.now(),
                      .boot = recorder_.origin().boot,
                      .max_age = config_.max_age,
                      .present = gpu.present,
                      .node_problem = inventory ? inventory->problem.value_or(Obstacle()).text : kNoAnswerYet,
                      .obstacle = CheckBook::obstacle_of(gpu),
                      .surveyed = gpu.watch.survey.heard_at.has_value(),
                      .telemetry = gpu.health.telemetry,
                      .activity = usage.activity,
                      .holds = usage.holds,
                      .too_hot_from = gpu.health.too_hot_from,
                      .unmeasured = gpu.review.unmeasured};
  if (situation.obstacle.empty()) situation.obstacle = links_.obstacle_of(gpu);
  if (situation.obstacle.empty()) situation.obstacle = recorder_.ledger().sharing().blind_spot;
  const auto is_tested = [](const auto& link) { return link.second.state() == LinkState::ok; };
  if (std::ranges::any_of(gpu.links.by_receiver, is_tested)) situation.links = LinkCover::complete;
  if (awaiting_links.contains(gpu.uuid())) situation.links = LinkCover::awaited;
  for (const auto& [name, subject] : gpu.work.subjects) {
    if (subject.selected && name.is_check()) situation.checks.push_back(name.kernel());
  }
  if (!policy_->has_end()) return situation;
  situation.burn_in = {.run = recorder_.origin().run,
                       .seconds = seconds_run(),
                       .seconds_untested = policy_->seconds_untested(usage),
                       .seconds_cooling = usage.seconds_in(Activity::cooling),
                       .shared = usage.activity == Activity::yielded || usage.seconds_in(Activity::yielded) > 0,
                       .interrupted = policy_->is_interrupted()};
  return situation;
}

std::set<std::string> Node::cards_awaiting_links() const {
  // A daemon can't make two GPUs be idle together.
  if (!policy_->has_end() || links_.checks().empty()) return {};
  std::vector<const Gpu*> hopefuls = cards_.selected();
  std::erase_if(hopefuls, [&](const Gpu* gpu) {
    const Reason reason = judge(gpu->standing, standing_, situation_of(*gpu, {})).reason;
    const bool may_still_pass = (reason == Reason::untested && !gpu->watch.cooling) || reason == Reason::below_spec;
    return !gpu->may_be_linked() || (reason != Reason::none && !may_still_pass);
  });
  return links_.with_untested_link(hopefuls);
}

void Node::judge_all() {
  if (const auto& problem = cards_.problem(); problem && problem != logged_problem_) log::error("{}", problem->text);
  logged_problem_ = cards_.problem();
  limits_.review_all();
  links_.acquit_partners();
  const std::set<std::string> awaiting_links = cards_awaiting_links();
  for (const Gpu* const each : cards_.selected()) {
    const Gpu& gpu = *each;
    if (!has_inventory() || !gpu.has_been_looked_at()) continue;

    const Situation situation = situation_of(gpu, awaiting_links);
    const Judgement judgement = judge(gpu.standing, standing_, situation);
    const auto recorded = gpu.standing.latest<Judged>();
    if (!recorded || recorded->fact.judgement.reason != judgement.reason)
      recorder_.append(gpu,
                       Judged{judgement, needs_drain(gpu.standing, situation) ? config_.test_options : TestOptions()});
    Reason& logged = logged_reasons_.try_emplace(gpu.uuid(), Reason::untested).first->second;
    const bool is_news = judgement.reason != logged && judgement.reason != Reason::untested;
    logged = judgement.reason;
    if (!is_news) continue;
    if (judgement.verdict() == Verdict::pass)
      log::info("{}: passed: every check has covered it with no failure", gpu.name());
    if (judgement.verdict() == Verdict::fail) log::error("{} has failed: {}", gpu.name(), judgement.text);
    if (judgement.verdict() == Verdict::inconclusive) recorder_.warn(gpu, "inconclusive: " + judgement.text);
  }
}

bool Node::has_finished_since(double seconds_run) const {
  return std::ranges::all_of(cards_.selected(), [&](const Gpu* gpu) {
    if (!gpu->is_usable() || gpu->standing.has_failed() || gpu->standing.is_blind()) return true;
    return gpu->watch.survey.heard_at >= seconds_run &&
           gpu->worker.batch_started_at.value_or(seconds_run) >= seconds_run && !investigator_.is_busy_with(*gpu);
  });
}

bool Node::has_found_failure() const {
  const auto is_of_this_run = [&](const EntryOf<Missed>& missed) { return missed.run == recorder_.origin().run; };
  return std::ranges::any_of(cards_.selected(), [&](const Gpu* gpu) {
    return gpu->standing.has_failed() || std::ranges::any_of(gpu->standing.all<Missed>(), is_of_this_run);
  });
}

Judgement Node::worst_of(const std::vector<GpuStatus>& gpus) const {
  Judgement worst{Reason::none};
  if (gpus.empty()) worst = {Reason::unavailable, "no GPU is selected"};
  if (!has_inventory()) worst = {Reason::unavailable, kNoAnswerYet};
  if (const auto& problem = cards_.problem())
    worst = {problem->cause == Cause::missing ? Reason::missing : Reason::unavailable, problem->text};
  const auto is_busy = [](const GpuStatus& gpu) { return gpu.judgement.reason == Reason::busy; };
  const bool leaves_out_busy = config_.only_idle && !std::ranges::all_of(gpus, is_busy);
  for (const GpuStatus& gpu : gpus) {
    if (leaves_out_busy && is_busy(gpu)) continue;
    if (gpu.judgement.verdict() > worst.verdict())
      worst = {gpu.judgement.reason, fmt::format("GPU {}: {}", gpu.identity.index, gpu.judgement.text)};
  }
  for (const GpuStatus& gpu : gpus) {
    if (worst.verdict() != Verdict::fail) worst = corrupt_link(gpu.standing).value_or(worst);
  }
  return worst;
}

NodeStatus Node::status() const {
  NodeStatus status{.host = recorder_.origin().host,
                    .versions = recorder_.versions(),
                    .simulated = config_.simulated(),
                    .injected = config_.injected(),
                    .started = recorder_.origin().time,
                    .now = recorder_.now(),
                    .seconds_run = seconds_run(),
                    .subjects = checks_.subjects(),
                    .link_checks = links_.checks(),
                    .loopback = config_.loopback,
                    .only_idle = config_.only_idle,
                    .state_flags = state_flags(config_),
                    .test_options = config_.test_options,
                    .node_gpus = cards_.identities().size(),
                    .problem = cards_.problem()};
  const std::set<std::string> awaiting_links = cards_awaiting_links();
  for (const Gpu* const gpu : cards_.selected()) {
    for (const auto& [check, library] : gpu->worker.ready.libraries) status.libraries.insert(library);
    const Situation situation = situation_of(*gpu, awaiting_links);
    status.gpus.push_back({gpu->identity(), gpu->standing, gpu->work, gpu->health, gpu->usage, gpu->links, gpu->review,
                           judge(gpu->standing, standing_, situation), last_pass(gpu->standing, situation),
                           untested_checks(gpu->standing, situation), !injections_for(config_, gpu->identity()).empty(),
                           needs_drain(gpu->standing, situation)});
    if (auto judged = gpu->standing.latest<Judged>(); judged && status.gpus.back().needs_drain)
      status.test_options.merge(judged->fact.options);
  }
  status.judgement = worst_of(status.gpus);
  return status;
}

bool Node::is_acquainted() const {
  return has_inventory() && std::ranges::all_of(cards_.selected(), &Gpu::has_been_looked_at);
}

}  // namespace gpusoak
