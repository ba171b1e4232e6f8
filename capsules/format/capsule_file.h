// A capsule's own file, and the one beside it that says on which cards it has qualified.
#pragma once

#include <filesystem>
#include <set>

#include "capsules/format/capsule.h"

namespace gpusoak {

constexpr const char* kCapsuleExtension = ".capsule";

/// Stores the contents too, and fills in the blobs and the checksum. Returns the file. Throws std::system_error.
std::filesystem::path write_capsule(const std::filesystem::path& folder, Recording& recording);
/// A draft has a folder of its own within that one, which goes when it has been finished.
std::filesystem::path write_draft(const std::filesystem::path& folder, Recording& draft);
/// Their files, the oldest first.
std::vector<std::filesystem::path> drafts_in(const std::filesystem::path& folder);

/// These throw BadCapsule. The first takes the file's content, and its text names no file.
Capsule parse_capsule(const Bytes& content);
Capsule read_capsule(const std::filesystem::path& file);
Recording read_recording(const std::filesystem::path& file);
/// Of a single launch.
Bytes read_code(const std::filesystem::path& file, const Capsule& capsule);

/// The UUIDs of the cards. Simulated cards have a file of their own, so they never vouch for a capsule on real ones.
class Qualification {
 public:
  Qualification(const std::filesystem::path& capsule_file, const Capsule& capsule, bool simulated);

  const std::filesystem::path& file() const { return file_; }
  /// None if it hasn't qualified. Throws BadCapsule.
  std::set<std::string> cards() const;
  /// These throw std::system_error.
  void add(const std::string& uuid) const;
  void withdraw() const;

 private:
  std::filesystem::path file_;
  std::string checksum_;
};

}  // namespace gpusoak
