// The ledger as one SQLite file.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>

#include "daemon/ledger/ledger.h"

namespace gpusoak {

class Database;

constexpr int kStateFormat = 2;

class DamagedState : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct StoredState {
  Standings standings = {};
  std::string running_boot = {};  ///< the boot in which a process had the file, unless it stopped with everything saved
  int format = kStateFormat;      ///< that the file has
};

/// Empty if there is no such file. Throws DamagedState, or a Refusal if it can't be opened or is of a later format.
StoredState read_state_file(const std::filesystem::path& path);

/// Calls `query` on the file in today's format: an older one is converted in memory. Throws like read_state_file.
void query_state_file(const std::filesystem::path& path, const std::function<void(const Database&)>& query);

/// What gives a file with no history all of these standings, and their entries as its history.
Update first_update(Standings standings);

/// One transaction. With `anew`, or if there is no file, a complete new one takes its place. Throws
/// DamagedState if the content of the old one is in the way.
void write_state_file(const std::filesystem::path& path, const Update& update, const std::string& running_boot,
                      bool anew);

}  // namespace gpusoak
