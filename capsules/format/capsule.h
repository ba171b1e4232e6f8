// A capsule is one recorded launch of somebody else's program. It runs again at the same virtual addresses, so pointers
// and tensor maps stay valid and no source is needed. docs/capsule-format.md specifies the files.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace gpusoak {

using Bytes = std::vector<uint8_t>;

constexpr uint64_t kChunkBytes = 256 << 10;
constexpr uint64_t kMostCapsuleBytes = uint64_t{32} << 30;
constexpr size_t kMostBuffers = 4096;
constexpr size_t kLongestTitle = 1000;

/// Bytes that are stored as chunks, each of which is named by its checksum.
struct Blob {
  uint64_t bytes = 0;
  std::string chunks = {};  ///< their names, one after another

  bool operator==(const Blob&) const = default;
};

struct ByteRange {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

/// One of the program's allocations, or a `__device__` or `__constant__` variable.
struct Buffer {
  uint64_t address = 0;
  std::string variable = {};  ///< empty for an allocation; a variable gets a new address with each load
  Blob before = {};
  Blob after = {};
  std::vector<ByteRange> unwritten = {};  ///< by the program, before this launch; in order
};

/// An address among the kernel's arguments.
struct Pointer {
  uint32_t argument = 0;  ///< counted from 1
  uint64_t address = 0;
};

using Sides = std::array<uint32_t, 3>;

struct RecordedLaunch {
  Sides grid = {1, 1, 1};
  Sides block = {1, 1, 1};
  Sides cluster = {};  ///< zeros unless the launch set them
  uint32_t shared_bytes = 0;
  bool cooperative = false;

  auto operator<=>(const RecordedLaunch&) const = default;  // NOLINT(modernize-use-nullptr): it misreads the implied 0
  uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  uint32_t threads() const { return block[0] * block[1] * block[2]; }
  /// "64x2 x 256 threads"
  std::string text() const;
};

struct RecordingCard {
  std::string uuid = {};
  std::string model = {};
  int architecture = 0;
  uint32_t sm_count = 0;

  /// Why its capsules can't run on a card of that architecture. Nothing if they can.
  std::optional<std::string> obstacle_on(int other_architecture) const;
};

struct Capsule {
  std::string symbol = {};
  std::string title = {};  ///< the symbol as its source spells it
  std::string program = {};
  RecordingCard card = {};
  RecordedLaunch launch = {};
  Bytes parameters = {};
  std::vector<Pointer> pointers = {};
  Blob code = {};
  std::vector<Buffer> buffers = {};
  std::string checksum = {};  ///< of all the above; known once it has been written or read

  /// The function's own name and the start of the checksum, in characters that are safe in a label and a file's name.
  std::string name() const;
  uint64_t memory_bytes() const;
  /// What running it takes: the buffers, and the copies that they are compared with and restored from.
  uint64_t device_bytes() const;
  bool writes_something() const;
};

/// A capsule with its contents in memory. `before` and `after` are in the order of its buffers.
struct Recording {
  Capsule capsule = {};
  Bytes code = {};
  std::vector<Bytes> before = {};
  std::vector<Bytes> after = {};
};

/// Its text names the file and says what is wrong.
class BadCapsule : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// "softmax" of "void ops::softmax<float>(float*)"
std::string function_name(std::string title);

}  // namespace gpusoak
