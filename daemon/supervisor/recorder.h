// Writes to the ledger and the log on behalf of one run, adding when, where and with which versions.
#pragma once

#include <random>

#include "daemon/supervisor/config.h"
#include "daemon/supervisor/gpu.h"
#include "daemon/support/log.h"

namespace gpusoak {

/// Where and when a run begins.
struct Origin {
  UnixTime time = 0;
  std::string host = {};
  std::string boot = {};
  uint64_t run = 0;

  /// With no name, the node has its host's.
  static Origin here_and_now(const std::string& node_name = {});
};

class Recorder {
 public:
  Recorder(const Config& config, Ledger& ledger, const Origin& origin);

  void advance(UnixTime now, double seconds);
  UnixTime now() const { return now_; }
  /// Leaves out time in which the supervisor was stalled, and doesn't follow the wall clock.
  double seconds_run() const { return seconds_run_; }
  const Origin& origin() const { return origin_; }
  Ledger& ledger() const { return ledger_; }
  const Versions& versions() const { return versions_; }
  Versions versions_for(const Gpu& gpu, const std::string& kernel) const;
  void set_driver(const std::string& driver) { versions_.driver = driver; }
  std::string new_id();
  uint64_t new_seed() { return ids_(); }

  void append(const Gpu& gpu, Fact fact);
  /// What isn't news is only held back, in case another process has cleared the card.
  void append_if(bool is_news, const Gpu& gpu, Fact fact);
  Settled settlement(const Gpu& gpu, const Suspected& suspicion, Resolution resolution, const std::string& text) const;
  /// Ends what an earlier settlement held against the card.
  void lift(const Gpu& gpu, Settled settled, const std::string& why);
  /// The incident of this suspicion, with the details that `incident` brings.
  void record(const Gpu& gpu, const Suspected& suspicion, Incident incident = {});
  /// Only into the history, and once a minute at most for each code.
  void note(const Gpu& gpu, const std::string& code, const std::string& text);
  /// Only into the log, and at a limited rate.
  void warn(const Gpu& gpu, const std::string& text);

 private:
  const Config& config_;
  Ledger& ledger_;
  Origin origin_;
  Versions versions_;
  UnixTime now_;
  double seconds_run_ = 0;
  std::mt19937_64 ids_;
  std::map<std::string, log::Limiter> incident_logs_;
  std::map<std::string, log::Limiter> warning_logs_;
  std::map<std::pair<std::string, std::string>, double> next_note_at_;  ///< by UUID and code
};

uint64_t random_number();

}  // namespace gpusoak
