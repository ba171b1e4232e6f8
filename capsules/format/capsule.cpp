#include "capsules/format/capsule.h"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>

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

uint64_t Capsule::memory_bytes() const {
  uint64_t bytes = 0;
  for (const Buffer& buffer : buffers) bytes += buffer.before.bytes;
  return bytes;
}

uint64_t Capsule::device_bytes() const {
  uint64_t bytes = 0;
  for (const Buffer& buffer : buffers) bytes += buffer.before.bytes * (buffer.before == buffer.after ? 2 : 3);
  return bytes;
}

bool Capsule::writes_something() const {
  return std::ranges::any_of(buffers, [](const Buffer& buffer) { return buffer.before != buffer.after; });
}

}  // namespace gpusoak
