#include "tests/simulation/process.h"

#include <algorithm>

namespace gpusoak::simulation {

/// Runs an errand at one instant, which a slow disk puts off. The loop may hear of its end only later.
class Process::Thread final : public Background {
 public:
  explicit Thread(World& world) : world_(world) {}

  void run(Errand errand) override {
    errand_ = std::move(errand);
    due_ = world_.storage.trouble == DiskTrouble::slow ? world_.seconds + 4 * world_.dice.unit() : 0;
  }

  bool has_work() const { return static_cast<bool>(errand_.work); }

  void work() {
    if (has_work() && world_.seconds >= due_) std::exchange(errand_.work, {})();
  }

  void come_back() {
    if (!has_work() && errand_.then) std::exchange(errand_.then, {})();
  }

 private:
  World& world_;
  Errand errand_;
  double due_ = 0;
};

Process::Process(World& world, Referee& referee, const Config& config, Holds& holds_file,
                 const std::optional<std::function<void(Request)>>& lender)
    : world_(world),
      referee_(referee),
      conduct_{.run = world.dice.wide(),
               .has_end = config.is_burn_in_or_check(),
               .is_burn_in = config.command == Command::burn_in,
               .read_at = world.seconds,
               .cards = std::vector<Conduct::OfCard>(world.cards.size())},
      disk_(std::make_shared<SimulatedDisk>(world)),
      supervisor_(std::make_unique<Supervisor>(config, surroundings(holds_file, lender))) {}

Surroundings Process::surroundings(Holds& holds_file, const std::optional<std::function<void(Request)>>& lender) {
  Surroundings around{.origin = {world_.wall_clock(), "node", std::to_string(world_.boot), conduct_.run},
                      .clock = [this] { return world_.wall_clock(); },
                      .disk = disk_};
  around.spawn = [this](ChildKind kind, OnMessage on_message) {
    return std::make_unique<ChildHandle>(
        children_.emplace_back(std::make_shared<SimulatedChild>(world_, kind, std::move(on_message))));
  };
  around.make_background = [this] {
    auto thread = std::make_unique<Thread>(world_);
    threads_.push_back(thread.get());
    return thread;
  };
  if (!lender) {
    around.stored_holds = holds_file;
    around.write_holds = [this, &holds_file](const Holds& holds) {
      const DiskTrouble trouble = world_.storage.trouble;
      if (trouble == DiskTrouble::full || trouble == DiskTrouble::read_only)
        throw std::runtime_error("it takes nothing");
      holds_file = holds;
    };
    return around;
  }
  around.role = StateRole::guest;
  around.ask_lender = [this, send = *lender](const LoanRequest& request, std::function<void(bool)> answered) {
    call_ = std::make_shared<Call>(Call{std::move(answered), world_.seconds + 2});
    send([request, call = call_](Supervisor& daemon) {
      daemon.lend(request, [call](const Effect& effect) { call->answer = effect.free; });
    });
  };
  return around;
}

void Process::step() {
  for (const auto& child : children_) child->step();
  if (is_stalled()) return;
  if (world_.storage.locked_by == disk_.get()) world_.storage.locked_by = nullptr;

  const bool hears_first = world_.chance(0.5);
  if (hears_first) hear_children();
  run_errands();
  take_answer();
  if (!is_stopping_ && (is_signalled_ || supervisor_->has_ended())) {
    is_stopping_ = true;
    supervisor_->stop(is_signalled_);
  }
  const Inquiry asked = referee_.inquiry();
  supervisor_->advance(kStepSeconds);
  if (has_exited()) {
    if (!conduct_.has_end) return;
    // What came to light elsewhere after its last reading of the state can't be in the report.
    referee_.check_status(conduct_, {.at = asked.at}, supervisor_->status());
    return referee_.check_last_status(conduct_, supervisor_->status());
  }
  hear_children();
  while (is_ready() && !requests_.empty()) {
    requests_.front()(*supervisor_);
    requests_.pop_front();
  }
  keep_account();
  if (is_ready()) ask_for_status();
  for (uint32_t turns = world_.dice.below(3); turns > 0; --turns) run_errands();
  if (world_.chance(0.3)) threads_.front()->work();
}

void Process::run_errands() {
  for (Thread* const thread : threads_) {
    thread->work();
    thread->come_back();
  }
}

void Process::take_answer() {
  if (!call_ || (!call_->answer && world_.seconds < call_->deadline)) return;
  const std::shared_ptr<Call> call = std::exchange(call_, nullptr);
  call->answered(call->answer.value_or(true));
}

void Process::hear_children() {
  // The supervisor has let go of those that only this list holds.
  std::erase_if(children_, [](const auto& child) { return child.use_count() == 1; });
  for (const auto& child : std::vector(children_))
    child->deliver([this](const Envelope& envelope) { referee_.overhear(conduct_, envelope); });
}

void Process::ask_for_status() {
  supervisor_->publish([this, asked = referee_.inquiry()] {
    if (disk_->read_at() >= asked.at && asked.was_calm) referee_.note_read(conduct_, asked);
    const NodeStatus status = supervisor_->status();
    verdict_ = status.judgement.verdict();
    // While it stops, its monitor and its clock have stopped too.
    return [this, asked,
            accusations = is_stopping_ ? std::vector<Accusation>() : referee_.check_status(conduct_, asked, status)] {
      for (const Accusation& accusation : accusations) referee_.note_reported(asked, accusation);
    };
  });
}

void Process::keep_account() {
  if (is_stopping_) return;
  std::vector<bool> has_worker(world_.cards.size());
  for (const auto& child : children_) {
    for (const size_t card : child->cards()) {
      has_worker[card] = true;
      conduct_.cards[card].seconds_stopped += child->is_stopped() ? kStepSeconds : 0;
      referee_.check_worker(conduct_, card, held_cards_.contains(card));
    }
  }
  for (size_t index = 0; index < has_worker.size(); ++index) {
    Conduct::OfCard& card = conduct_.cards[index];
    if (!has_worker[index] || !world_.cards[index].has_job) card.seconds_beside_job = 0;
    if (std::isfinite(card.since_surveyed))
      card.longest_unwatched = std::max(card.longest_unwatched, card.since_surveyed);
    card.since_surveyed += kStepSeconds;
  }
  conduct_.seconds += kStepSeconds;
  conduct_.since_census += kStepSeconds;
}

void Process::stall(double seconds) {
  stalled_until_ = world_.seconds + seconds;
  if (threads_.front()->has_work() && world_.storage.locked_by == nullptr) world_.storage.locked_by = disk_.get();
}

void Process::kill_a_child() {
  if (children_.empty()) return;
  SimulatedChild& child = *children_[world_.dice.below(static_cast<uint32_t>(children_.size()))];
  for (Conduct::OfCard& card : conduct_.cards) {
    if (child.is_watching() && !card.covered.empty())
      card.monitor_killed_at = std::min(conduct_.seconds, card.monitor_killed_at);
  }
  child.kill();
}

void Process::stop_a_child(double seconds) {
  if (!children_.empty()) children_[world_.dice.below(static_cast<uint32_t>(children_.size()))]->stop_for(seconds);
}

void Process::raise_xid(size_t card, uint32_t xid) {
  for (const auto& child : children_) child->raise_xid(card, xid);
}

}  // namespace gpusoak::simulation
