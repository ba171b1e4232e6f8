// A capsule is work that somebody else's program has given a GPU: one launch, or a step of many launches, copies and
// fills. It runs again at the same virtual addresses, so pointers and tensor maps stay valid and no source is needed.
// docs/capsule-format.md specifies the files.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace gpusoak {

using Bytes = std::vector<uint8_t>;

constexpr uint64_t kChunkBytes = 256 << 10;
constexpr uint64_t kMostCapsuleBytes = uint64_t{32} << 30;
constexpr size_t kMostBuffers = 16384;
constexpr size_t kMostNodes = 20'000;
/// A step has a digest for each piece of this size that a node writes.
constexpr uint32_t kDigestedBytes = 64 << 10;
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

struct BufferRange {
  uint32_t buffer = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;

  bool operator==(const BufferRange&) const = default;
};

/// One of the program's allocations, or a `__device__` or `__constant__` variable.
struct Buffer {
  uint64_t address = 0;
  std::string variable = {};  ///< empty for an allocation; a variable gets a new address with each load
  uint32_t module = 0;        ///< of a variable
  Blob before = {};
  Blob after = {};                        ///< of a single launch
  std::vector<ByteRange> unwritten = {};  ///< by the program, before the first node; in order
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

/// Rows of memory, by the address that they had in the program.
struct MemoryArea {
  uint64_t address = 0;
  uint64_t bytes = 0;  ///< of a row
  uint64_t rows = 1;
  uint64_t pitch = bytes;

  ByteRange extent() const { return {address, (rows - 1) * pitch + bytes}; }
};

struct KernelNode {
  uint32_t module = 0;
  std::string symbol = {};
  std::string title = {};  ///< the symbol as its source spells it
  RecordedLaunch launch = {};
  Bytes parameters = {};
  std::vector<Pointer> pointers = {};
};

struct CopyNode {
  MemoryArea to = {};
  MemoryArea from = {};
};

struct FillNode {
  MemoryArea to = {};
  uint32_t value = 0;
  uint32_t unit = 1;  ///< the value's bytes
};

/// From the host. What it had is the node's data.
struct UploadNode {
  MemoryArea to = {};
};

/// To the host. It only looks at what the host would have got.
struct DownloadNode {
  MemoryArea from = {};
};

/// It only passes an order on.
struct JoinNode {};

using NodeAction = std::variant<KernelNode, CopyNode, FillNode, UploadNode, DownloadNode, JoinNode>;

/// Nodes stand in the order in which the program asked for them.
struct CapsuleNode {
  NodeAction action = {};
  std::vector<uint32_t> after = {};         ///< the earlier nodes that it waits for
  std::vector<BufferRange> allocated = {};  ///< by the program, since it asked for the node before this one
  std::vector<BufferRange> outputs = {};
  bool varies = false;  ///< its outputs aren't compared, but replaced by its data
  Blob data = {};
  double seconds = 0;  ///< on the card that recorded it

  const KernelNode* kernel() const { return std::get_if<KernelNode>(&action); }
  /// Where a copy or a fill writes, or where a download reads.
  std::optional<MemoryArea> area() const;
  /// "softmax", or "a copy"
  std::string name() const;
};

struct Capsule {
  /// A draft is a step as the program has left it. Nothing is known yet of what its nodes write.
  enum Kind { launch, step, draft };

  Kind kind = launch;
  std::string title = {};
  std::string program = {};
  RecordingCard card = {};
  std::vector<Blob> modules = {};
  std::vector<Buffer> buffers = {};
  std::vector<CapsuleNode> nodes = {};
  Blob digests = {};
  std::vector<BufferRange> restored = {};  ///< what a step needs as it was, to give the same bits again
  std::vector<uint32_t> wanted = {};       ///< a draft's nodes that are to become single launches, in place of a step
  std::string checksum = {};               ///< of all the above; known once it has been written or read

  /// Of a single launch.
  const KernelNode& kernel() const { return std::get<KernelNode>(nodes.front().action); }
  /// The function's own name and the start of the checksum, in characters that are safe in a label and a file's name.
  std::string name() const;
  /// "64x2 x 256 threads", or "57 nodes on 2 streams"
  std::string shape_text() const;
  /// What running it takes: the buffers, and the copies that they are compared with and restored from.
  uint64_t device_bytes() const;
  bool writes_something() const;
  bool has_cooperative_launch() const;
  double seconds() const;
  /// Of a step's time, the share of the nodes that don't vary.
  double compared_share() const;

  std::vector<BufferRange> all_memory() const;
  std::vector<BufferRange> unwritten_memory() const;
  /// The parts of buffers that had these addresses. A variable goes before an allocation that contains it.
  std::vector<BufferRange> ranges_at(const ByteRange& addresses) const;
};

/// A capsule with its contents in memory, in the order of its modules, its buffers and its nodes.
struct Recording {
  Capsule capsule = {};
  std::vector<Bytes> code = {};
  std::vector<Bytes> before = {};
  std::vector<Bytes> after = {};  ///< of a single launch
  std::vector<Bytes> data = {};
  std::vector<uint64_t> digests = {};
};

/// Its text names the file and says what is wrong.
class BadCapsule : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// "softmax" of "void ops::softmax<float>(float*)"
std::string function_name(std::string title);

/// The words that could be pointers, since they are within a terabyte of this address. They may be stale.
std::vector<uint64_t> words_near(uint64_t address, const Bytes& content);

}  // namespace gpusoak
