// Which checks, reproducers and capsules each card runs, what its workers have reported of them, and what a worker's
// failure means. A capsule is somebody else's code, so its crashes and hangs never fail a GPU.
#pragma once

#include "daemon/supervisor/cards.h"
#include "daemon/supervisor/investigator.h"

namespace gpusoak {

class CheckBook {
 public:
  struct Record {
    WorkerState worker;
    Work work;
  };

  CheckBook(const Config& config, const Cards& cards, Recorder& recorder, Investigator& investigator)
      : config_(config),
        cards_(cards),
        recorder_(recorder),
        investigator_(investigator),
        subjects_(selected_subjects(config)) {}

  const Record& record_of(const std::string& uuid) { return records_[uuid]; }
  const std::vector<SubjectName>& subjects() const { return subjects_; }
  /// Why the card can't be tested as the config asks, or nothing.
  static std::string obstacle_of(const Gpu& gpu);

  /// After the cards or the driver may have changed.
  void review_cards();
  void reconfigure();
  /// The card has been cleared.
  void forget(const Gpu& gpu);

  /// Anything that a worker sends but Fatal.
  void hear(const Gpu& gpu, const Message& message);
  /// The same, of a capsule worker.
  void hear_of_capsules(const Gpu& gpu, const Message& message);
  /// The link worker has the card, and has been busy on it for this long.
  void count_link_work(const Gpu& gpu, double seconds, uint32_t planted);
  /// Settles the suspicions that can be, and counts the trials that turn out to have failed.
  void settle_suspicions();

  /// `running` is the batch that it was in. Returns why it has to be replaced.
  Restart worker_failed(const Gpu& gpu, const Fatal& fatal, const std::optional<TrialRecord>& running);
  /// `cut_short` if it was stopped for another reason while its batch was overdue.
  Restart worker_hung(const Gpu& gpu, const TrialRecord& trial, bool cut_short);
  /// A capsule has crashed or hung, as `what` says.
  Restart capsule_failed(const Gpu& gpu, const TrialRecord& trial, const std::string& what);
  void worker_unusable(const Gpu& gpu, const std::string& why);
  /// It hangs outside a batch, or can't be ended.
  void worker_stuck(const Gpu& gpu, const std::string& why);
  void worker_ended(const Gpu& gpu);
  void count_restart(const Gpu& gpu, Restart why);

 private:
  WorkerState& worker_of(const Gpu& gpu) { return records_.at(gpu.uuid()).worker; }
  Work& work_of(const Gpu& gpu) { return records_.at(gpu.uuid()).work; }

  void select(const Gpu& gpu);
  void select_capsule(const Gpu& gpu, const SubjectName& name);
  void retry_capsules(const Gpu& gpu);
  void take_ready(const Gpu& gpu, const Ready& ready);
  void take_result(const Gpu& gpu, const Result& result);
  void take_note(const Gpu& gpu, const Note& note);
  void take_skipped(const Gpu& gpu, const CapsuleSkipped& skipped);
  void count(const Gpu& gpu, const Result& result);
  void take_placed(const Gpu& gpu, const Placed& placed);
  void add_to_total(const Gpu& gpu, const SubjectName& subject, Total more);
  bool advance_cover(const Gpu& gpu, const SubjectName& subject, const Result& result);
  void void_coverage(const Gpu& gpu, Voided voided);
  void give_software_another_chance(const Gpu& gpu, const Settled& blamed, const std::string& software);
  void switch_off(const Gpu& gpu, const SubjectName& reproducer, const std::string& why);
  void set_aside(const Gpu& gpu, const SubjectName& capsule, const std::string& why);

  const Config& config_;
  const Cards& cards_;
  Recorder& recorder_;
  Investigator& investigator_;
  std::vector<SubjectName> subjects_;
  std::map<std::string, Record> records_;  ///< by UUID
};

}  // namespace gpusoak
