// The seam between the ledger and the file system, as one process has it. Several may have the same state open.
#pragma once

#include <filesystem>
#include <memory>
#include <stdexcept>

#include "daemon/ledger/ledger.h"
#include "kernels/core/interface.h"

namespace gpusoak {

constexpr int kStateFormat = 2;

class DamagedState : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct StoredState {
  Standings standings = {};
  std::string running_boot =
      {};                     ///< the boot in which a process had the file, unless all stopped with everything saved
  int format = kStateFormat;  ///< that the file has
};

enum class Scrutiny { standings, whole_file };

/// What goes into the history, and where that leaves each target.
struct Update {
  std::vector<LedgerEntry> entries = {};
  Standings standings = {};
};

/// What the flags of the state's other processes say.
struct Others {
  bool are_running = false;
  bool hold_evidence = false;       ///< one has some that isn't saved yet
  bool have_lost_evidence = false;  ///< one has ended so. Each such end is told once.
};

/// Any call may block, but for flag_in_memory(). That one may also come from another thread.
class Disk : public Interface {
 public:
  virtual std::string name() const = 0;
  /// Takes a pair of flags for this process. Returns why evidence may have been lost, or nothing.
  virtual std::string join() = 0;
  virtual Others look_around() = 0;
  virtual void flag_in_memory(bool is_raised) = 0;
  virtual void flag_on_disk(bool is_raised) = 0;
  /// Lowers the flags of the losses that look_around() has told.
  virtual void lower_lost_flags() = 0;

  /// It changes with each write. Empty if there is no file.
  virtual std::string stamp() = 0;
  /// Throws DamagedState, or another error if it can't be read.
  virtual StoredState read(Scrutiny scrutiny) = 0;
  /// Keeps other writers out. Throws if one of them doesn't let go.
  virtual void lock() = 0;
  virtual void unlock() = 0;
  /// Copies the file to its name with this ending.
  virtual void keep_copy(const std::string& ending) = 0;
  /// All or nothing. With `anew`, a new file takes the old one's place. Throws DamagedState if that one is in the way.
  virtual void write(const Update& update, const std::string& running_boot, bool anew) = 0;
};

std::shared_ptr<Disk> open_file_disk(const std::filesystem::path& state_file);
/// For a run that keeps no state. It begins with these standings.
std::shared_ptr<Disk> open_no_disk(Standings standings = {});

}  // namespace gpusoak
