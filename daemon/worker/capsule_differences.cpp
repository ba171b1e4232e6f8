#include "daemon/worker/capsule_differences.h"

#include <fmt/core.h>

#include <cmath>

#include "capsules/player/pieces.h"

namespace gpusoak {
namespace {

constexpr size_t kListed = 8;

struct WordDifference {
  uint64_t offset;
  Word expected;
  Word actual;
};

uint64_t expected_at(const Recording& recording, const Difference& difference) {
  const Bytes& after = recording.after.at(difference.buffer);
  return unit_at(after.data(), after.size(), difference.offset);
}

/// Those of one buffer that were logged, by offset.
std::vector<WordDifference> words_of(const Recording& recording, const Playback& playback, uint32_t buffer) {
  std::vector<WordDifference> words;
  for (const Difference& difference : playback.differences) {
    if (difference.buffer != buffer) continue;
    for (const uint32_t half : {0, 1}) {
      const WordDifference word{difference.offset + half * sizeof(Word),
                                static_cast<Word>(expected_at(recording, difference) >> 32 * half),
                                static_cast<Word>(difference.actual >> 32 * half)};
      if (word.expected != word.actual) words.push_back(word);
    }
  }
  std::ranges::sort(words, {}, &WordDifference::offset);
  return words;
}

/// What a programmer would call the place, and the offset in the buffer at which that begins. One allocation can hold
/// many tensors, so it is the nearest argument that points below it.
std::pair<std::string, uint64_t> place_of(const CapsuleNode& node, const Buffer& buffer, uint64_t offset) {
  if (!buffer.variable.empty()) return {"the variable " + buffer.variable.substr(0, kLongestTitle), 0};
  std::optional<Pointer> nearest;
  for (const Pointer& pointer : node.kernel() != nullptr ? node.kernel()->pointers : std::vector<Pointer>()) {
    const bool is_below = pointer.address - buffer.address <= offset;
    if (is_below && (!nearest || pointer.address > nearest->address)) nearest = pointer;
  }
  if (!nearest) return {fmt::format("the allocation at {:#x}", buffer.address), 0};
  return {fmt::format("the buffer of argument {}", nearest->argument), nearest->address - buffer.address};
}

struct Format {
  uint32_t bits;
  uint32_t fraction_bits;
  /// Of a value, or of the typical one where terms have cancelled. It allows for about a million terms in FP32.
  double tolerance;

  /// NaN for what no ordinary sum gives. Small integers look like subnormal numbers.
  double value_of(uint64_t pattern) const {
    const int top_exponent = (1 << (bits - 1 - fraction_bits)) - 1;
    const uint64_t fraction = pattern & ((uint64_t{1} << fraction_bits) - 1);
    const int exponent = static_cast<int>(pattern >> fraction_bits) & top_exponent;
    if (exponent == top_exponent || (exponent == 0 && fraction != 0 && bits > 16)) return NAN;
    const double size = std::ldexp(static_cast<double>(fraction + (uint64_t{exponent > 0} << fraction_bits)),
                                   std::max(exponent, 1) - top_exponent / 2 - static_cast<int>(fraction_bits));
    return (pattern >> (bits - 1) & 1) != 0 ? -size : size;
  }
};

constexpr Format kFormats[] = {{32, 23, 0x1p-10}, {64, 52, 0x1p-32}, {16, 10, 0x1p-6}, {16, 7, 0x1p-4}};

bool is_rounding_in(const Format& format, const Recording& recording, std::span<const Difference> differences) {
  std::vector<std::pair<double, double>> values;
  double squares = 0;
  bool has_upper_half = false;
  for (const Difference& difference : differences) {
    for (uint32_t shift = 0; shift < 64; shift += format.bits) {
      const uint64_t expected = expected_at(recording, difference) >> shift;
      const uint64_t actual = difference.actual >> shift;
      if ((expected ^ actual) << (64 - format.bits) == 0) continue;
      values.emplace_back(format.value_of(expected), format.value_of(actual));
      squares += values.back().first * values.back().first;
      has_upper_half |= shift % 32 != 0;
    }
  }
  // Counters that are a little off differ only in the lower half of each word.
  if (format.bits == 16 && !has_upper_half) return false;
  const double typical = std::sqrt(squares / static_cast<double>(values.size()));
  return std::isfinite(typical) && std::ranges::all_of(values, [&](const auto& pair) {
           return std::abs(pair.second - pair.first) <= format.tolerance * std::max(std::abs(pair.first), typical);
         });
}

/// The recording has only the digest of what a node should have written, so no word can be given.
std::optional<Mismatch> confirm_wrong_piece(const Recording& step, const WrongPiece& wrong, Mismatch mismatch) {
  if (digest_of_piece(wrong.contents) == step.digests.at(wrong.index)) return std::nullopt;
  const StepPieces pieces(step.capsule);
  const uint32_t node = pieces.node_of(wrong.index);
  const auto& [buffer, offset, bytes] = pieces.all()[wrong.index];
  const auto [place, start] = place_of(step.capsule.nodes[node], step.capsule.buffers[buffer], offset + bytes - 1);
  mismatch.tile = buffer;
  mismatch.node = node + 1;
  mismatch.explanation =
      fmt::format("node {} ({}) is the first that differs, in {} between bytes {} and {}", node + 1,
                  step.capsule.nodes[node].name(), place, std::max(offset, start) - start, offset + bytes - 1 - start);
  return mismatch;
}

}  // namespace

std::vector<BufferDifference> describe_differences(const Recording& recording, const Playback& playback) {
  std::vector<BufferDifference> described;
  for (uint32_t index = 0; index < playback.buffers.size() && described.size() < kListed; ++index) {
    const BufferScore& score = playback.buffers[index];
    if (score.wrong_words == 0) continue;
    const auto [name, start] =
        place_of(recording.capsule.nodes.front(), recording.capsule.buffers[index], score.first_offset);
    BufferDifference& difference = described.emplace_back(
        BufferDifference{name, score.wrong_words, score.first_offset - start, score.last_offset - start + 3});
    const std::vector<WordDifference> words = words_of(recording, playback, index);
    if (words.empty()) continue;
    difference.example_byte = words.front().offset - start;
    difference.expected = hex_word(words.front().expected);
    difference.actual = hex_word(words.front().actual);
  }
  return described;
}

std::optional<Mismatch> confirm_mismatch(const Recording& recording, const Playback& playback) {
  const auto wrong = std::ranges::find_if(playback.digests, [](uint64_t digest) { return digest != 0; });
  if (wrong == playback.digests.end()) return std::nullopt;
  Mismatch mismatch{.trial = static_cast<uint32_t>(wrong - playback.digests.begin()), .fingerprint = seed_text(*wrong)};
  if (playback.wrong_piece) return confirm_wrong_piece(recording, *playback.wrong_piece, mismatch);
  if (playback.differences.empty()) return std::nullopt;
  const uint32_t buffer = playback.differences.front().buffer;
  const std::vector<WordDifference> words = words_of(recording, playback, buffer);
  if (words.empty()) return std::nullopt;

  mismatch.tile = buffer;
  for (const auto& [offset, expected, actual] : words)
    mismatch.add_word(static_cast<uint32_t>(offset / sizeof(Word)), expected, actual);
  mismatch.wrong_word_count = static_cast<uint32_t>(playback.buffers.at(buffer).wrong_words);
  mismatch.like_rounding = likeness_of(recording, playback) != Likeness::unlike;
  const auto [name, start] =
      place_of(recording.capsule.nodes.front(), recording.capsule.buffers[buffer], words.front().offset);
  mismatch.explanation =
      fmt::format("{} has {} at byte {}, and the recording has {}", name, hex_word(words.front().actual),
                  words.front().offset - start, hex_word(words.front().expected));
  return mismatch;
}

Likeness likeness_of(const Recording& recording, const Playback& playback) {
  if (playback.failures() == 0) return Likeness::same;
  if (playback.differences.empty()) return Likeness::unlike;
  std::map<uint32_t, std::vector<Difference>> by_buffer;
  for (const Difference& difference : playback.differences) {
    if (playback.buffers.at(difference.buffer).balance != 0) by_buffer[difference.buffer].push_back(difference);
  }
  const auto is_rounding = [&](const auto& entry) {
    return std::ranges::any_of(kFormats,
                               [&](const Format& format) { return is_rounding_in(format, recording, entry.second); });
  };
  if (!std::ranges::all_of(by_buffer, is_rounding)) return Likeness::unlike;
  const auto is_moved = [](const BufferScore& score) { return score.balance == 0; };
  return std::ranges::all_of(playback.buffers, is_moved) ? Likeness::moved : Likeness::rounding;
}

NodeName node_name(const Capsule& step, uint32_t node) { return {node + 1, step.nodes[node].name()}; }

}  // namespace gpusoak
