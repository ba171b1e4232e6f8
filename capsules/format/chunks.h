// The compressed chunks that all capsules of a folder share.
#pragma once

#include <filesystem>
#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

constexpr size_t kChecksumDigits = 32;

std::string checksum_of(std::span<const uint8_t> bytes);
/// Readers see no file or the whole one, and only its owner may read it. Throws std::system_error.
void write_private_file(const std::filesystem::path& path, std::span<const uint8_t> content);
/// Throws BadCapsule.
Bytes read_bounded_file(const std::filesystem::path& path, uint64_t limit);

class Chunks {
 public:
  explicit Chunks(const std::filesystem::path& capsule_folder) : folder_(capsule_folder / "chunks") {}

  /// Throws std::system_error.
  Blob store(std::span<const uint8_t> bytes) const;
  /// These two throw BadCapsule. The first reads nothing, so it can't see that a chunk was altered.
  void check_presence(const Blob& blob) const;
  Bytes load(const Blob& blob) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace gpusoak
