#include "capsules/format/capsule.h"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <cstring>

#include "capsules/format/node_order.h"

namespace gpusoak {
namespace {

std::string sides_text(const Sides& sides) {
  std::string text = std::to_string(sides[0]);
  if (sides[1] > 1 || sides[2] > 1) text += "x" + std::to_string(sides[1]);
  if (sides[2] > 1) text += "x" + std::to_string(sides[2]);
  return text;
}

bool is_unsafe(char letter) {
  return !((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9'));
}

}  // namespace

std::string RecordedLaunch::text() const { return sides_text(grid) + " x " + sides_text(block) + " threads"; }

std::string function_name(std::string title) {
  constexpr size_t kLongest = 40;
  boost::erase_all(title, "(anonymous namespace)");
  // The last name outside all brackets, before the arguments. A return type may have brackets too.
  std::string name;
  int depth = 0;
  for (const char letter : title) {
    if (letter == '(' && depth == 0) break;
    if (letter == '<') ++depth;
    if (depth == 0) name += letter;
    if (depth == 0 && (letter == ':' || letter == ' ')) name.clear();
    if (letter == '>' && depth > 0) --depth;
  }
  std::ranges::replace_if(name, is_unsafe, '_');
  return name.empty() ? "kernel" : name.substr(0, kLongest);
}

std::optional<std::string> RecordingCard::obstacle_on(int other_architecture) const {
  if (other_architecture == architecture) return std::nullopt;
  return "it was recorded on sm_" + std::to_string(architecture) + ", and this GPU is sm_" +
         std::to_string(other_architecture);
}

std::string Capsule::name() const { return function_name(title) + "_" + checksum.substr(0, 8); }

std::string Capsule::shape_text() const {
  if (kind == launch) return kernel().launch.text();
  const auto counted = [](size_t count, const char* word) {
    return std::to_string(count) + word + (count == 1 ? "" : "s");
  };
  return counted(nodes.size(), " node") + " on " + counted(NodeOrder(nodes).stream_count(), " stream");
}

uint64_t Capsule::device_bytes() const {
  // A piece has its place and its digest.
  uint64_t bytes = 3 * digests.bytes;
  for (const Buffer& buffer : buffers)
    bytes += buffer.before.bytes * (kind == launch && buffer.before != buffer.after ? 3 : 2);
  for (const CapsuleNode& node : nodes) bytes += node.data.bytes;
  return bytes;
}

bool Capsule::writes_something() const {
  if (kind != launch) return digests.bytes > 0;
  return std::ranges::any_of(buffers, [](const Buffer& buffer) { return buffer.before != buffer.after; });
}

bool Capsule::has_cooperative_launch() const {
  return std::ranges::any_of(
      nodes, [](const CapsuleNode& node) { return node.kernel() != nullptr && node.kernel()->launch.cooperative; });
}

double Capsule::seconds() const {
  double sum = 0;
  for (const CapsuleNode& node : nodes) sum += node.seconds;
  return sum;
}

double Capsule::compared_share() const {
  double compared = 0;
  for (const CapsuleNode& node : nodes) compared += node.varies || node.outputs.empty() ? 0 : node.seconds;
  return compared > 0 ? compared / seconds() : 0;
}

std::vector<BufferRange> Capsule::all_memory() const {
  std::vector<BufferRange> ranges(buffers.size());
  for (uint32_t index = 0; index < buffers.size(); ++index) ranges[index] = {index, 0, buffers[index].before.bytes};
  return ranges;
}

std::vector<BufferRange> Capsule::unwritten_memory() const {
  std::vector<BufferRange> ranges;
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    for (const auto& [offset, bytes] : buffers[index].unwritten) ranges.push_back({index, offset, bytes});
  }
  return ranges;
}

std::vector<BufferRange> Capsule::ranges_at(const ByteRange& addresses) const {
  std::vector<BufferRange> ranges;
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    const Buffer& buffer = buffers[index];
    const uint64_t first = std::max(addresses.offset, buffer.address);
    const uint64_t end = std::min(addresses.offset + addresses.bytes, buffer.address + buffer.before.bytes);
    if (first >= end) continue;
    const BufferRange range{index, first - buffer.address, end - first};
    if (buffer.variable.empty()) ranges.push_back(range);
    if (!buffer.variable.empty() && range.bytes == addresses.bytes) return {range};
  }
  return ranges;
}

std::optional<MemoryArea> CapsuleNode::area() const {
  if (const auto* copy = std::get_if<CopyNode>(&action)) return copy->to;
  if (const auto* fill = std::get_if<FillNode>(&action)) return fill->to;
  if (const auto* upload = std::get_if<UploadNode>(&action)) return upload->to;
  if (const auto* download = std::get_if<DownloadNode>(&action)) return download->from;
  return std::nullopt;
}

std::string CapsuleNode::name() const {
  constexpr const char* kNames[] = {"", "a copy", "a fill", "a copy from the host", "a copy to the host", "a wait"};
  return kernel() != nullptr ? function_name(kernel()->title) : kNames[action.index()];
}

std::vector<uint64_t> words_near(uint64_t address, const Bytes& content) {
  constexpr uint64_t kReach = uint64_t{1} << 40;
  constexpr size_t kMostWords = 100'000;
  const uint64_t lowest = address > 2 * kReach ? address - kReach : uint64_t{1} << 32;
  const uint64_t width = address + kReach - lowest;
  std::vector<uint64_t> words;
  for (size_t offset = 0; offset + sizeof(uint64_t) <= content.size(); offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &content[offset], sizeof word);
    if (word - lowest < width && words.size() < kMostWords) words.push_back(word);
  }
  return words;
}

}  // namespace gpusoak
