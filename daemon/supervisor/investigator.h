// Follows each suspicion from the moment that it opens until it is settled. It gathers what assign_blame() needs.
// Only trouble on a link is followed elsewhere. Whatever is under way when the process ends stays open in the ledger.
#pragma once

#include <list>

#include "daemon/ledger/blame.h"
#include "daemon/supervisor/recorder.h"

namespace gpusoak {

/// A message for the worker of the card with this UUID.
using Letter = std::pair<std::string, Message>;

class Investigator {
 public:
  Investigator(const Config& config, Recorder& recorder, const Gpus& gpus)
      : config_(config), recorder_(recorder), gpus_(gpus) {}

  void flag(const Gpu& gpu, const TrialRecord& trial);
  /// It stays open until a worker flags the same trial.
  void doubt(const Gpu& gpu, const TrialRecord& trial);
  void dismiss(const Gpu& gpu, const Dismissal& dismissal);
  void confirm(const Gpu& gpu, const Result& result, const Mismatch& mismatch);
  /// A worker has only counted a failure, since it had confirmed the like before.
  void note_repeat(const Gpu& gpu, const TrialRecord& trial);
  void take_opinion(const Gpu& gpu, const Opinion& opinion);
  void crash(const Gpu& gpu, const TrialRecord& trial, const std::string& error);
  /// `cut_short` if the worker had to go before the deadline could tell.
  void hang(const Gpu& gpu, const TrialRecord& trial, bool cut_short);
  void link_error(const Gpu& gpu, const std::string& text);
  /// For what needs no looking into.
  void conclude(const Gpu& gpu, IncidentKind kind, const TrialRecord& trial, Resolution resolution,
                const std::string& text);
  /// Something that can crash the node's other GPUs has happened to this target.
  void note_disturbance(const std::string& target, const std::string& text);

  /// A search has found the SM of this subject's failures, which may settle what was left in doubt.
  void reconsider(const Gpu& gpu, const SubjectName& subject);
  /// A new worker takes up what earlier ones, and earlier processes, have left open.
  void worker_ready(const Gpu& gpu);
  void worker_ended(const Gpu& gpu);
  void forget(const Gpu& gpu);

  /// Settles what can be settled now. Returns, by UUID, the trials that count as failed only now that the card is to
  /// blame: crashes, and a library's differences in rounding.
  std::vector<std::pair<std::string, TrialRecord>> decide();
  /// Whether waiting could still change this card's verdict.
  bool is_busy_with(const Gpu& gpu) const;
  std::vector<Letter> take_letters() { return std::exchange(letters_, {}); }

 private:
  struct Case {
    Suspected suspicion;
    bool in_ledger = false;  ///< not if the card's verdict would be no worse for losing it
  };

  struct Inquiry : Case {
    std::string uuid;
    double opened_at = 0;
    bool repeats = false;
    bool like_rounding = false;
    std::set<std::string> unanswered = {};
    SecondOpinions opinions = {};
    uint32_t agreed = 0;
  };

  /// A check, its variant, and one of the library's algorithms for it.
  using Algorithm = std::tuple<std::string, std::string, uint32_t>;
  static Algorithm algorithm_of(const TrialRecord& trial) {
    return {trial.kernel, trial.variant, trial.launch.algorithm};
  }

  struct Disturbance {
    double at = 0;
    std::string text;
  };

  Case open(const Gpu& gpu, Suspected suspicion);
  std::optional<Case> take_flag(const Gpu& gpu);
  void settle(const Gpu& gpu, const Case& closed, Resolution resolution, const std::string& text);
  void settle_dissent(const Gpu& gpu, const Case& flagged, const Dismissal& dissent);
  void inquire(const Gpu& gpu, const Case& opened, const std::optional<Mismatch>& mismatch);
  void inquire_again(const Gpu& gpu, const Incident& confirmed);
  std::list<Inquiry>::iterator find_inquiry(const Gpu& gpu, const Suspected& like);
  void count_answer(Inquiry& inquiry, const Gpu& gpu, Opinion::Answer answer);
  void reopen_fellows(const Gpu& gpu, const Suspected& suspicion);
  CaseFacts facts_of(const Inquiry& inquiry) const;
  std::optional<std::string> disturbance_since(double time, const Gpu& gpu) const;

  const Config& config_;
  Recorder& recorder_;
  const Gpus& gpus_;
  std::map<std::string, Case> flags_;                    ///< by UUID, what its worker is confirming
  std::map<std::string, std::set<std::string>> doubts_;  ///< by UUID, the ids of those that its worker is yet to flag
  std::list<Inquiry> inquiries_;
  std::map<std::string, Disturbance> disturbances_;  ///< by target, the latest
  std::map<std::string, double> last_trouble_;       ///< by UUID, the latest crash or link error
  std::set<Algorithm> unfixed_algorithms_;           ///< that have differed in rounding on two cards
  std::vector<Letter> letters_;
};

}  // namespace gpusoak
