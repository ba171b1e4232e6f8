#include "tests/simulation/children.h"

namespace gpusoak::simulation {
namespace {

constexpr uint32_t kStartingSteps = 2;
/// A child blocks once its socket is full.
constexpr size_t kSocketMessages = 40;
constexpr uint32_t kBatchTrials = 1000;

TrialRecord trial_of(const std::string& check, uint64_t seed) {
  const Kernel& kernel = *find_kernel(check);
  return {check, kernel.forms.front().name, kernel.variants.front().name, seed_text(seed), 64, {kSmCount, 64}};
}

}  // namespace

void SimulatedChild::send(Message message, Meaning meaning, size_t card, std::string subject) {
  outbox_.push_back({std::move(message), world_.seconds, meaning, card, std::move(subject)});
}

void SimulatedChild::leave_cards() {
  for (const size_t card : std::exchange(cards_, {})) --world_.cards[card].workers;
}

void SimulatedChild::step() {
  if (is_killed_) {
    leave_cards();
    is_gone_ = true;
  }
  if (!is_running() || outbox_.size() > kSocketMessages) return;
  ++steps_;
  if (kind_ == ChildKind::monitor) return watch();
  work();
}

void SimulatedChild::deliver(const std::function<void(const Envelope&)>& overhear) {
  for (const Envelope& envelope : std::exchange(outbox_, {})) {
    overhear(envelope);
    on_message_(envelope.message);
  }
}

void SimulatedChild::raise_xid(size_t card, uint32_t xid) {
  if (!driver_.empty()) xids_.emplace_back(card, xid);
}

void SimulatedChild::watch() {
  if (world_.is_driver_silent) return;
  if (driver_.empty()) {
    driver_ = std::to_string(world_.driver);
    Inventory inventory{driver_};
    for (const TrueCard& card : world_.cards) inventory.gpus.push_back(card.found);
    send(inventory);
  }
  Census census;
  Survey survey;
  for (const TrueCard& card : world_.cards) {
    const std::string& uuid = card.found.identity.uuid;
    census.gpus[uuid] = {card.workers + (card.has_job ? 1 : 0)};
    survey.gpus[uuid].error = card.is_unreadable ? "an error of NVML" : "";
  }
  send(census);
  for (const auto& [card, xid] : std::exchange(xids_, {})) {
    Survey with_xid = survey;
    with_xid.gpus[world_.cards[card].found.identity.uuid].xids = {xid};
    send(with_xid, Meaning::fault, card);
  }
  if (steps_ % 2 == 1) send(survey);
}

void SimulatedChild::work() {
  if (!assignment_) {
    assignment_ = std::get<Assignment>(inbox_.front());
    inbox_.pop_front();
  }
  const auto* const links = std::get_if<LinkOrder>(&assignment_->order);
  if (steps_ < kStartingSteps) return;
  if (steps_ == kStartingSteps) {
    for (const std::string& uuid : links != nullptr ? links->uuids : std::vector{assignment_->uuid}) {
      cards_.push_back(world_.index_of(uuid));
      ++world_.cards[cards_.back()].workers;
    }
    return send(Ready{.card = {.sm_count = kSmCount}, .libraries = {{kLibraryCheck, "cuBLASLt 13"}}});
  }
  if (links != nullptr) return test_links(*links);

  world_.cards[cards_.front()].heat += 2 * kStepSeconds;
  if (unconfirmed_) {
    outbox_.push_back(*unconfirmed_);
    return unconfirmed_.reset();
  }
  if (!inbox_.empty()) {
    obey(inbox_.front());
    return inbox_.pop_front();
  }
  const std::vector<SubjectName>& subjects = std::get<Soak>(assignment_->order).subjects;
  run_batch(trial_of(subjects[steps_ % subjects.size()].kernel(), world_.dice.wide()));
}

void SimulatedChild::test_links(const LinkOrder& order) {
  Topology topology;
  Crossed crossed{.seconds = kStepSeconds};
  for (const Pair& pair : pairs_of(order)) {
    topology.pairs.push_back({pair, PeerAccess::works});
    crossed.pairs.push_back({pair, {kBatchTrials, 0}});
  }
  send(topology);
  send(crossed);
  send(LinkPassDone{});
}

void SimulatedChild::obey(const Message& message) {
  if (const auto* question = std::get_if<Question>(&message)) answer(*question);
  if (const auto* recheck = std::get_if<Recheck>(&message)) run_batch(recheck->trial);
}

bool SimulatedChild::strikes(const TrialRecord& trial) {
  const TrueCard& card = world_.cards[cards_.front()];
  return card.defect && trial.kernel == kOwnCheck && (card.is_hot() || !card.defect->needs_heat) &&
         world_.chance(card.defect->chance);
}

bool SimulatedChild::meets_bug(const TrialRecord& trial, double chance_of_race) {
  if (trial.kernel != kLibraryCheck) return false;
  if (world_.bug == Bug::race) return world_.chance(chance_of_race);
  return world_.bug == Bug::on_all_data || (world_.bug == Bug::on_rare_data && trial.seed.ends_with('0'));
}

Result SimulatedChild::wrong_result(const TrialRecord& trial) {
  const bool is_library = trial.kernel == kLibraryCheck;
  const bool repeats = is_library && world_.bug != Bug::race;
  Result result{.trial = trial,
                .tally = {kBatchTrials, repeats ? kBatchTrials : 2},
                .mismatch = Mismatch{.wrong_words = {{}}, .repeats = repeats}};
  result.evidence.failures = result.tally.failures;
  if (is_library) return result;
  std::vector<uint32_t> wrong(kSmCount);
  const std::optional<uint32_t> sm = world_.cards[cards_.front()].defect.value_or(Defect()).sm;
  for (uint64_t tile = 0; tile < result.tally.failures; ++tile) ++wrong[sm.value_or(world_.dice.below(kSmCount))];
  result.evidence.by_sm = Concentration::of(wrong, std::vector<uint32_t>(kSmCount, kBatchTrials));
  return result;
}

void SimulatedChild::run_batch(const TrialRecord& trial) {
  const size_t card = cards_.front();
  send(Running{trial, "sweep"});
  if (meets_bug(trial, 0.03)) {
    send(Flagged{trial}, world_.bug == Bug::race ? Meaning::race : Meaning::nothing, card, trial.seed);
    unconfirmed_ = {wrong_result(trial)};
  } else if (!strikes(trial)) {
    send(Result{.trial = trial, .tally = {kBatchTrials, 0}, .covers = true, .sms = std::string(kSmCount, '1')},
         Meaning::coverage, card, trial.kernel);
  } else if (const Symptom symptom = world_.cards[card].defect.value_or(Defect()).symptom;
             symptom == Symptom::wrong_result) {
    send(Flagged{trial}, Meaning::fault, card);
    unconfirmed_ = {wrong_result(trial)};
  } else {
    using enum DeviceError::Cause;
    send(Fatal{"an error of CUDA", symptom == Symptom::crash ? kernel : unknown}, Meaning::fault, card);
    kill();
  }
}

void SimulatedChild::answer(const Question& question) {
  const TrialRecord& trial = question.trial;
  send(Running{trial, "second_opinion"});
  if (meets_bug(trial, 0.6)) {
    send(Flagged{trial});
    return send(Opinion{question.suspicion, Opinion::same_wrong_bits}, Meaning::witnessed_race, 0, trial.seed);
  }
  if (!strikes(trial)) return send(Opinion{question.suspicion, Opinion::right});
  send(Flagged{trial}, Meaning::fault, cards_.front());
  send(Opinion{question.suspicion, Opinion::other_wrong_bits});
  send(wrong_result(trial));
}

}  // namespace gpusoak::simulation
