#include "capsules/format/validation.h"

#include <algorithm>
#include <bit>

#include "capsules/format/chunks.h"

namespace gpusoak {
namespace {

constexpr uint64_t kMostCodeBytes = uint64_t{1} << 30;
constexpr uint64_t kMostDigestBytes = 64 << 20;
constexpr uint64_t kAddressLimit = uint64_t{1} << 57;
constexpr double kLongestNodeSeconds = 600;

void demand(bool holds, const char* otherwise) {
  if (!holds) throw BadCapsule(otherwise);
}

/// Takes its size off the room.
void validate(const Blob& blob, uint64_t& room) {
  demand(blob.bytes <= room, "it is too large: the limits are 32 GiB of memory, 1 GiB of code and 64 MiB of digests");
  room -= blob.bytes;
  const bool has_each_chunk = blob.chunks.size() == (blob.bytes + kChunkBytes - 1) / kChunkBytes * kChecksumDigits;
  demand(has_each_chunk && blob.chunks.find_first_not_of("0123456789abcdef") == std::string::npos,
         "its list of chunks is malformed");
}

void validate(const RecordedLaunch& launch) {
  const auto fit = [](const Sides& sides, const Sides& most) {
    return std::ranges::equal(sides, most, [](uint32_t side, uint32_t limit) { return side >= 1 && side <= limit; });
  };
  demand(fit(launch.grid, {0x7fffffff, 0xffff, 0xffff}) && fit(launch.block, {1024, 1024, 64}) &&
             launch.threads() <= 1024 && (launch.cluster == Sides{} || fit(launch.cluster, {64, 64, 64})) &&
             launch.shared_bytes <= 1 << 20,
         "no GPU can run its launch");
}

class Validator {
 public:
  explicit Validator(const Capsule& capsule) : capsule_(capsule) {}

  void run() {
    for (const std::string* text : {&capsule_.title, &capsule_.program, &capsule_.card.uuid, &capsule_.card.model})
      check_name(*text);
    demand(capsule_.buffers.size() <= kMostBuffers, "it has too many buffers");
    demand(!capsule_.nodes.empty() && capsule_.nodes.size() <= kMostNodes, "it has no nodes, or too many");
    demand(!is_launch() || (capsule_.nodes.size() == 1 && capsule_.nodes.front().kernel() != nullptr),
           "a single launch has to be one kernel");
    uint64_t code_room = kMostCodeBytes;
    for (const Blob& code : capsule_.modules) {
      demand(code.bytes > 0, "it has a module with no code");
      validate(code, code_room);
    }
    for (const Buffer& buffer : capsule_.buffers) check(buffer);
    for (uint32_t node = 0; node < capsule_.nodes.size(); ++node) check(capsule_.nodes[node], node);
    uint64_t digest_room = kMostDigestBytes;
    validate(capsule_.digests, digest_room);
    demand(capsule_.digests.bytes == pieces_ * sizeof(uint64_t), "its digests don't match its outputs");
    demand(bytes_in(capsule_.restored) <= kMostCapsuleBytes, "it restores more memory than it has");
    demand(std::ranges::adjacent_find(capsule_.wanted, std::greater_equal()) == capsule_.wanted.end(),
           "its wanted nodes are out of order");
    for (const uint32_t node : capsule_.wanted)
      demand(node < capsule_.nodes.size() && capsule_.nodes[node].kernel() != nullptr,
             "it wants a kernel that it lacks");
  }

 private:
  bool is_launch() const { return capsule_.kind == Capsule::launch; }
  static void check_name(const std::string& text) {
    demand(text.size() <= 3 * kLongestTitle, "a name in it is too long");
  }

  void check(const Buffer& buffer) {
    const uint64_t size = buffer.before.bytes;
    demand(size > 0, "it has a buffer with no bytes");
    uint64_t room = kMostCapsuleBytes;
    validate(buffer.after, room);
    validate(buffer.before, memory_room_);
    demand(buffer.after.bytes == (is_launch() ? size : 0), "a buffer changes its size");
    demand(buffer.address > 0 && buffer.address < kAddressLimit, "a buffer has an impossible address");
    demand(buffer.variable.empty() || buffer.module < capsule_.modules.size(), "a variable has no module");
    uint64_t end = 0;
    for (const auto& [offset, bytes] : buffer.unwritten) {
      demand(offset >= end && offset <= size && bytes <= size - offset, "a range lies outside its buffer");
      end = offset + bytes;
    }
  }

  uint64_t bytes_in(const std::vector<BufferRange>& ranges) const {
    uint64_t sum = 0;
    for (const auto& [buffer, offset, bytes] : ranges) {
      const uint64_t size = buffer < capsule_.buffers.size() ? capsule_.buffers[buffer].before.bytes : 0;
      demand(bytes > 0 && offset <= size && bytes <= size - offset, "a range lies outside its buffer");
      sum += bytes;
    }
    return sum;
  }

  void check(const MemoryArea& area) const {
    demand(area.address < kAddressLimit && area.bytes > 0 && area.pitch >= area.bytes && area.rows > 0 &&
               area.rows <= kMostCapsuleBytes / area.pitch &&
               bytes_in(capsule_.ranges_at(area.extent())) == area.extent().bytes,
           "a copy or a fill lies outside its buffers");
  }

  void check(const KernelNode& kernel) const {
    demand(!kernel.symbol.empty() && kernel.module < capsule_.modules.size(), "it names no kernel, or no code for one");
    check_name(kernel.title);
    demand(kernel.parameters.size() <= 32 << 10, "a kernel's parameters are over 32 KiB");
    validate(kernel.launch);
  }

  void check(const CapsuleNode& node, uint32_t index) {
    demand(std::ranges::all_of(node.after, [&](uint32_t earlier) { return earlier < index; }),
           "a node waits for a later one");
    demand(node.seconds >= 0 && node.seconds <= kLongestNodeSeconds, "a node takes an impossible time");
    demand(bytes_in(node.allocated) <= kMostCapsuleBytes, "a node allocates more memory than there is");
    if (node.kernel() != nullptr) check(*node.kernel());
    if (const std::optional<MemoryArea> area = node.area()) check(*area);
    if (const auto* copy = std::get_if<CopyNode>(&node.action)) {
      check(copy->from);
      demand(copy->from.bytes == copy->to.bytes && copy->from.rows == copy->to.rows, "a copy changes its size");
    }
    if (const auto* fill = std::get_if<FillNode>(&node.action))
      demand(std::has_single_bit(fill->unit) && fill->unit <= 4 && fill->to.bytes % fill->unit == 0,
             "a fill is malformed");

    demand(!node.varies || node.kernel() != nullptr, "a node that is no kernel varies");
    const uint64_t output_bytes = bytes_in(node.outputs);
    const auto* upload = std::get_if<UploadNode>(&node.action);
    validate(node.data, data_room_);
    demand(node.data.bytes == (upload != nullptr ? upload->to.bytes * upload->to.rows
                               : node.varies     ? output_bytes
                                                 : 0),
           "a node's data has the wrong size");
    for (const BufferRange& output : node.outputs)
      pieces_ += node.varies ? 0 : (output.bytes + kDigestedBytes - 1) / kDigestedBytes;
  }

  const Capsule& capsule_;
  uint64_t memory_room_ = kMostCapsuleBytes;
  uint64_t data_room_ = kMostCapsuleBytes;
  uint64_t pieces_ = 0;
};

}  // namespace

void validate(const Capsule& capsule) { Validator(capsule).run(); }

}  // namespace gpusoak
