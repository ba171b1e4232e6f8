// Joins the node to its workers, its monitor, its state and its holds. It never calls CUDA or NVML, and never waits, so
// nothing that a GPU or a disk does can block it. All of the outside world comes through its Surroundings, so that a
// simulation can stand in for it.
#pragma once

#include "daemon/ledger/store.h"
#include "daemon/supervisor/card_schedule.h"
#include "daemon/supervisor/effect.h"
#include "daemon/supervisor/hold_store.h"
#include "daemon/supervisor/job_log.h"
#include "daemon/supervisor/loan.h"
#include "daemon/supervisor/monitor_keeper.h"

namespace gpusoak {

struct Surroundings {
  Origin origin = {};
  std::function<UnixTime()> clock = {};
  Spawner spawn = {};
  std::function<std::unique_ptr<Background>()> make_background = {};
  std::shared_ptr<Disk> disk = {};
  StateRole role = StateRole::owner;
  Holds stored_holds = {};
  HoldStore::Write write_holds = [](const Holds& /*holds*/) {};
  Holds binding_holds = {};                  ///< those from before its start that a run with an end has to respect
  std::optional<AskLender> ask_lender = {};  ///< if a daemon has the GPUs
  std::string cache_dir = {};
  std::optional<JobLog::Write> write_jobs = {};  ///< a daemon's
};

class Supervisor {
 public:
  using Reply = std::function<void(const Effect&)>;

  /// Throws a Refusal if the state can't be read.
  Supervisor(Config config, Surroundings surroundings);

  /// About ten times a second. `seconds` leaves out time in which the process was stalled.
  void advance(double seconds);
  /// Whether a burn-in or a check is over. Once its work is done, it takes a last look at the cards, and waits for what
  /// is under way.
  bool has_ended() const { return has_ended_; }
  /// Leaves the GPUs, saves and ends the loan. That takes further calls of advance(), for ten seconds at most.
  void stop(bool is_interrupted);
  bool has_stopped() const { return phase_ == Phase::stopped; }

  /// The first answers wait a moment for the monitor, so that every counter is in the first scrape.
  bool is_ready() const { return is_ready_; }
  /// How a status is shown to anyone. `prepare` is called once it has what other processes have saved. What that
  /// returns is called once the status would survive a crash.
  void publish(std::function<std::function<void()>()> prepare);
  NodeStatus status() const;
  /// It changes at each advance(), and whenever a verdict may have.
  uint64_t revision() const { return revision_; }
  double seconds_run() const { return node_.seconds_run(); }
  const Config& config() const { return config_; }
  std::string state_name() const { return surroundings_.disk->name(); }

  // Each of these throws UsageError for an unknown GPU, and then does nothing.
  void clear(const std::vector<std::string>& gpus, Reply reply);
  void pause(const Hold& hold, Reply reply);
  /// An empty name means every hold, and no GPUs means all.
  void resume(const std::string& hold, const std::vector<std::string>& gpus, Reply reply);
  void lend(const LoanRequest& request, Reply reply);
  void reconfigure(Config config);

 private:
  enum class Phase { running, leaving_gpus, saving, ending_loan, stopped };

  void wind_down(double seconds);
  void enter(Phase phase);
  /// Whether there is no GPU that a worker could be expected to start on.
  bool is_hopeless() const;
  bool has_done_its_work() const;
  void approach_end();
  void take(const Message& from_monitor);
  void take_others_changes(const std::set<std::string>& cleared);
  void borrow_gpus();
  void follow_up();
  void report_saving();
  void add_hold(const Hold& hold);
  void apply_holds();
  void log_jobs();
  bool are_free(const Hold& hold);

  Config config_;
  Surroundings surroundings_;
  Store store_;
  Node node_;
  HoldStore holds_;
  std::optional<JobLog> jobs_;
  std::optional<Loan> loan_;
  MonitorKeeper monitor_;
  CardSchedule schedule_;
  Phase phase_ = Phase::running;
  double seconds_in_phase_ = 0;
  double since_judged_ = 0;
  std::optional<double> ending_since_;
  bool is_ready_ = false;
  bool has_ended_ = false;
  uint64_t revision_ = 0;
  std::string save_error_;
};

}  // namespace gpusoak
