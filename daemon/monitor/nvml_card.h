// One card's readings and processes, through NVML.
#pragma once

#include <set>

#include "daemon/monitor/driver_library.h"
#include "daemon/monitor/sensor.h"

namespace gpusoak {

class NvmlCard {
 public:
  NvmlCard(const Nvml& nvml, nvml::Device handle, GpuIdentity identity)
      : nvml_(&nvml), handle_(handle), identity_(std::move(identity)) {}

  nvml::Device handle() const { return handle_; }
  const GpuIdentity& identity() const { return identity_; }
  bool is_lost() const { return lost_; }
  /// After an inventory has found it again, perhaps under another index.
  void move_to(nvml::Device handle, GpuIdentity identity);

  /// Readings that are slow to get and to change are renewed only if `thorough`, or if the last attempt failed.
  Observation observe(bool thorough);
  /// Has the card's Xids and the like go to `events`, unless they do already. A failure shows in the next observation.
  void subscribe(nvml::EventSet events);
  void forget_subscription() { subscribed_ = false; }
  /// `driver` is its version.
  Processes processes(const std::string& driver);

 private:
  /// What a failed call means.
  enum class Need {
    none,          ///< nothing: no verdict rests on it
    once_offered,  ///< the card is unwatched, if the call has ever worked; not every driver refuses a new one cleanly
    always         ///< the card is unwatched
  };

  bool succeeded(const char* function, nvml::Status status, Need need);
  template <class Value, class... Arguments>
  std::optional<Value> get(Need need, const char* function, Arguments... arguments);
  std::optional<int> field(const char* name, unsigned id, Need need);
  void note(Reading reading, std::optional<double> value, double scale = 1);
  void read_quick();
  void read_limits();
  void read_ratings();
  void read_nvlinks();
  void read_fabric();
  /// Of those fields that the card offers, on each of these links.
  std::optional<double> sum_of(const std::vector<unsigned>& ids, std::span<const unsigned> links);
  void read_memory_health();
  void read_inforom();
  std::optional<std::multiset<unsigned>> process_ids(const char* function, size_t record_bytes, Need need);

  const Nvml* nvml_;
  nvml::Device handle_;
  GpuIdentity identity_;
  Telemetry telemetry_;
  std::set<std::string> offered_;
  std::chrono::steady_clock::time_point inforom_due_;
  bool subscribed_ = false;
  bool reports_xids_ = true;
  std::string subscription_error_;
  // These three are about the calls of one observation or one census.
  bool lost_ = false;
  bool reset_required_ = false;
  std::string error_;
};

}  // namespace gpusoak
