// Follows the program's calls to the driver, and records the launches that the order asks for.
#pragma once

#include <set>

#include "capsules/capture/snapshot.h"
#include "capsules/format/capture_journal.h"

namespace gpusoak {

/// One thread at a time. `call` is the driver's function without its suffixes, such as cuMemcpyHtoD.
class Observer {
 public:
  Observer(CaptureOrder order, Modules& modules) : order_(std::move(order)), modules_(modules) {}

  void enter(std::string_view call, const void* arguments);
  void leave(std::string_view call, const void* arguments, bool succeeded);
  /// Whether the call that has just been entered is being recorded.
  bool is_recording() const { return recording_.has_value(); }
  /// Nothing more is recorded.
  void give_up(const std::string& why);
  bool has_given_up() const { return has_given_up_; }

 private:
  struct Progress {
    uint32_t launches = 0;
    bool was_in_graph = false;
  };

  void consider(const LaunchCall& call);
  void begin(const LaunchCall& call, const std::string& title);
  void finish(Recording recording, bool was_launched) const;
  void note_writes(std::string_view call, const void* arguments);
  void skip(const std::string& title, const std::string& launch, const std::string& why) const;

  CaptureOrder order_;
  Modules& modules_;
  Unwritten unwritten_;
  std::set<uint64_t> textures_;
  int graphs_being_built_ = 0;
  bool has_launched_graph_ = false;
  bool has_given_up_ = false;
  std::map<std::tuple<CUfunction, std::string, RecordedLaunch>, Progress> progress_;
  std::optional<Recording> recording_;
};

}  // namespace gpusoak
