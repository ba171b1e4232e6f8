// Where a real process of `serve`, `burn-in` or `check` has its state, and whose GPUs it borrows.
#pragma once

#include "daemon/supervisor/places.h"
#include "daemon/supervisor/supervisor.h"

namespace gpusoak {

class Site {
 public:
  /// Throws a Refusal if another process has the state, and isn't a daemon that lends its GPUs.
  explicit Site(const Config& config);

  /// The state folder of the daemon whose GPUs are borrowed.
  const std::optional<std::filesystem::path>& lender() const { return lender_; }
  /// The state folder, if this process has it to itself.
  std::optional<std::filesystem::path> own_folder() const {
    return lock_ ? std::optional(places_.state_dir) : std::nullopt;
  }
  const std::filesystem::path& state_file() const { return places_.state_file; }
  Surroundings surroundings(const Config& config, EventLoop& loop) const;

 private:
  bool is_guest() const { return lender_ == places_.state_dir; }
  std::shared_ptr<Disk> open_disk(const Config& config) const;

  std::optional<std::filesystem::path> lender_;
  Places places_;
  std::optional<FileDescriptor> lock_;
};

/// What a daemon answers when asked who it is.
std::string identity_text(bool serves, bool simulated);

}  // namespace gpusoak
