#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>

#include "capsules/capture/unwritten.h"
#include "capsules/format/capsule_file.h"
#include "capsules/format/chunks.h"
#include "capsules/format/node_order.h"
#include "capsules/player/drafts.h"
#include "capsules/player/in_turn.h"
#include "capsules/player/simulated_stepper.h"
#include "daemon/support/files.h"
#include "daemon/worker/capsule_differences.h"
#include "tests/capsules/simulated_capsule.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

std::string fuzz(std::string body, Dice& dice) {
  const std::string scraps[] = {"0",  "1",  "9",    "-1", "1e99", "4294967296", "null",
                                "[]", "{}", "\"\"", ",",  "\"",   "\xff",       ""};
  for (uint32_t edits = 1 + dice.below(2); edits > 0; --edits)
    body.replace(dice.below(body.size()), dice.below(3), scraps[dice.below(std::size(scraps))]);
  return body;
}

class CapsuleFile : public testing::Test {
 protected:
  /// With a right checksum, so that the reader gets as far as the body.
  static Bytes sealed(const std::string& body) {
    const std::string text = "gpusoak capsule 2\n" + checksum_of(Bytes(body.begin(), body.end())) + "\n" + body;
    return {text.begin(), text.end()};
  }

  static std::string refusal_of(const Bytes& content) {
    try {
      parse_capsule(content);
    } catch (const BadCapsule& error) {
      return error.what();
    }
    return "";
  }

  ptrdiff_t chunk_count() const { return std::distance(fs::directory_iterator(folder.path() / "chunks"), {}); }

  ScratchFolder folder;
  Recording recording = simulated_capsule("code", "void ops::scale<float>(float*)", 2 * kChunkBytes + 12);
  fs::path file = write_capsule(folder.path(), recording);
  std::string content = read_file(file, 1 << 20);
  std::string body = content.substr(content.find('{'));
};

TEST_F(CapsuleFile, ComesBackWholeAndSharesItsMemory) {
  const Recording again = read_recording(file);
  EXPECT_EQ(std::tie(again.code, again.before, again.after),
            std::tie(recording.code, recording.before, recording.after));
  EXPECT_EQ(again.capsule.kernel().launch, recording.capsule.kernel().launch);
  EXPECT_EQ(file.filename(), "scale_" + again.capsule.checksum.substr(0, 8) + ".capsule");
  // The code, three chunks of numbers, and two sizes of zeros.
  EXPECT_EQ(chunk_count(), 6);
  recording.capsule.title = "another";
  recording.after[1][0] ^= 1;
  write_capsule(folder.path(), recording);
  EXPECT_EQ(chunk_count(), 7);
  for (const auto& entry : fs::recursive_directory_iterator(folder.path()))
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
}

TEST_F(CapsuleFile, EveryCutAndEveryChangedByteIsRefused) {
  for (size_t at = 0; at < content.size(); ++at) {
    Bytes changed(content.begin(), content.end());
    changed[at] ^= 1;
    EXPECT_NE(refusal_of(changed), "") << at;
    changed.resize(at);
    EXPECT_NE(refusal_of(changed), "") << at;
  }
}

TEST_F(CapsuleFile, ImpossibleContentsAreRefusedWithTheCause) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"\"bytes\":524300", "\"bytes\":99999999999999", "too large"},
      {"\"bytes\":4,\"chunks\":\"", "\"bytes\":4,\"chunks\":\"../", "chunks"},
      {"\"block\":[128,1,1]", "\"block\":[128,128,1]", "launch"},
      {"\"offset\":0", "\"offset\":18446744073709551615", "outside"},
      {"\"address\":139637976727552,\"after\"", "\"address\":-1,\"after\"", "address"},
      {"\"symbol\"", "\"other\"", "symbol"}};
  for (const auto& [from, to, cause] : cases)
    EXPECT_NE(refusal_of(sealed(boost::replace_first_copy(body, from, to))).find(cause), std::string::npos) << to;
  EXPECT_EQ(refusal_of(sealed(std::string(1 << 21, '['))), "it has too many values");
  EXPECT_NE(refusal_of(sealed(std::string(100'000, '[') + std::string(100'000, ']'))), "");
}

TEST_F(CapsuleFile, AFuzzedBodyIsRefusedOrCanBeUsed) {
  Dice dice(1);
  int used = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string fuzzed = fuzz(body, dice);
    if (!refusal_of(sealed(fuzzed)).empty()) continue;
    write_private_file(file, sealed(fuzzed));
    try {
      const Recording read = read_recording(file);
      for (size_t i = 0; i < read.before.size(); ++i) {
        const PieceLayout last = cut_into_pieces(read.capsule.buffers[i], read.before[i], read.after[i]).back();
        ASSERT_EQ(last.offset + last.bytes, read.after[i].size()) << fuzzed;
      }
      ++used;
    } catch (const BadCapsule& error) {
      ASSERT_TRUE(std::string(error.what()).starts_with(file.string())) << error.what();
    }
  }
  EXPECT_GT(used, 50);
}

TEST_F(CapsuleFile, AFuzzedStepIsRefusedOrCanBePlayed) {
  Recording step = simulated_draft();
  finish_step(*load_simulated_stepper(step), step, [] {});
  file = write_capsule(folder.path(), step);
  EXPECT_EQ(std::pair(read_recording(file).digests, read_recording(file).data), std::pair(step.digests, step.data));
  content = read_file(file, 1 << 20);
  Dice dice(4);
  int played = 0;
  for (int round = 0; round < 6000; ++round) {
    const Bytes fuzzed = sealed(fuzz(content.substr(content.find('{')), dice));
    if (!refusal_of(fuzzed).empty()) continue;
    write_private_file(file, fuzzed);
    try {
      Recording read = read_recording(file);
      read.capsule.card.model = "Simulated";
      const std::unique_ptr<Stepper> stepper = load_simulated_stepper(read);
      stepper->restore(read.capsule.restored);
      const Turns turns{NodeOrder(read.capsule.nodes).with_late(0, 1)};
      first_to_use_unwritten(*stepper, read, [] {});
      ASSERT_EQ(play_in_turn(*stepper, read, StepPieces(read.capsule), turns).digests.size(), read.digests.size());
      ++played;
    } catch (const BadCapsule& error) {
      ASSERT_TRUE(std::string(error.what()).starts_with(file.string())) << error.what();
    }
  }
  EXPECT_GT(played, 100);
}

TEST_F(CapsuleFile, AFuzzedChunkNeverGivesOtherBytes) {
  const fs::path chunk =
      folder.path() / "chunks" / recording.capsule.buffers[0].before.chunks.substr(0, kChecksumDigits);
  const Bytes packed = read_bounded_file(chunk, kChunkBytes);
  Dice dice(2);
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    Bytes fuzzed = packed;
    fuzzed[dice.below(round % 2 == 0 ? 16 : fuzzed.size())] ^= 1 + dice.below(255);
    write_private_file(chunk, fuzzed);
    try {
      ASSERT_EQ(read_recording(file).before, recording.before);
    } catch (const BadCapsule&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 150);
}

TEST(Capsule, ItsNameIsTheFunctionsOwnAndSafe) {
  EXPECT_EQ(function_name("void at::native::(anonymous namespace)::fill<4, f<int>(int)>(int, char*)"), "fill");
  EXPECT_EQ(function_name("std::enable_if<true, void>::type internal::gemv<int>(Params)"), "gemv");
  EXPECT_EQ(function_name("../\"x\"\n"), "____x__");
  EXPECT_EQ(function_name("<>"), "kernel");
}

TEST(Capsule, PiecesCoverABufferAndPoisonNoWrittenByte) {
  Dice dice(3);
  for (int round = 0; round < 200; ++round) {
    const Bytes content(1 + dice.below(round % 2 == 0 ? 100 : 100'000));
    const uint64_t start = dice.below(content.size());
    const ByteRange unwritten{start, 1 + dice.below(content.size() - start)};
    uint64_t end = 0;
    uint64_t poisoned = 0;
    for (const PieceLayout& piece : cut_into_pieces({.unwritten = {unwritten}}, content, content)) {
      ASSERT_TRUE(piece.offset == end && piece.offset % kPieceAlignment == 0 && piece.bytes <= kPieceBytes);
      end += piece.bytes;
      ASSERT_TRUE(!piece.is_unwritten || (piece.offset >= start && end <= start + unwritten.bytes));
      poisoned += piece.is_unwritten ? piece.bytes : 0;
    }
    ASSERT_EQ(end, content.size());
    ASSERT_GT(poisoned + 2 * kPieceAlignment, unwritten.bytes);
  }
}

TEST(Capsule, MemoryIsUnwrittenOnlyIfNothingCanHaveWrittenIt) {
  Unwritten unwritten;
  Bytes content(100);
  unwritten.allocate(1000, 100);
  unwritten.write(1020, 30);
  content[5] = 1;
  unwritten.write_around(1100);
  const std::vector<ByteRange> ranges = unwritten.within(1000, content);
  ASSERT_EQ(ranges.size(), 1);
  EXPECT_EQ(std::tie(ranges[0].offset, ranges[0].bytes), std::tuple(50U, 50U));
  unwritten.write_around(1099);
  EXPECT_TRUE(unwritten.is_empty());
}

template <class T>
Likeness likeness(const std::vector<T>& expected, const std::vector<T>& actual) {
  const auto bytes_of = [](const std::vector<T>& values) {
    const auto* const first = reinterpret_cast<const uint8_t*>(values.data());
    return Bytes(first, first + values.size() * sizeof(T));
  };
  const Recording recording{.after = {bytes_of(expected)}};
  return likeness_of(recording, compare_contents(recording, {bytes_of(actual)}));
}

TEST(Capsule, RoundingAndOtherPlacesAreToldFromWrongValues) {
  EXPECT_EQ(likeness<uint32_t>({1, 2, 3, 900}, {900, 2, 1, 3}), Likeness::moved);
  EXPECT_EQ(likeness<uint32_t>({1, 2, 3, 900}, {900, 2, 1, 1}), Likeness::unlike);
  EXPECT_EQ(likeness<float>({100, 1e-6F, 7}, {100.001F, -1e-6F, 7}), Likeness::rounding);
  EXPECT_EQ(likeness<double>({0.1, 3}, {0.1 + 1e-14, 3}), Likeness::rounding);
  EXPECT_EQ(likeness<uint16_t>({0x3f80, 0x4120}, {0x3f81, 0x411f}), Likeness::rounding);
  EXPECT_EQ(likeness<float>({100.1F, 3.3F, 7.7F}, {100.101F, 4.7F, 7.7F}), Likeness::unlike);
  EXPECT_EQ(likeness<float>({1, 2}, {NAN, 2}), Likeness::unlike);
  EXPECT_EQ(likeness<double>({0.1, 3}, {0.11, 3}), Likeness::unlike);
  EXPECT_EQ(likeness<uint32_t>({50'000, 1'000'000}, {49'999, 999'999}), Likeness::unlike);
}

TEST(Capsule, ADifferenceIsPlacedByTheNearestArgument) {
  Recording recording = simulated_capsule("", "f");
  std::get<KernelNode>(recording.capsule.nodes.front().action)
      .pointers.push_back({3, recording.capsule.buffers[1].address + 1024});
  std::vector<Bytes> contents = recording.after;
  contents[1][1029] ^= 1;
  contents[1][2048] ^= 1;
  const Playback playback = compare_contents(recording, contents);
  const BufferDifference difference = describe_differences(recording, playback).at(0);
  EXPECT_EQ(difference.buffer, "the buffer of argument 3");
  EXPECT_EQ(std::tie(difference.wrong_words, difference.first_byte, difference.last_byte), std::tuple(2U, 4U, 1027U));
  EXPECT_EQ(confirm_mismatch(recording, playback).value_or(Mismatch()).flipped_bits[8], 1);
  recording.after = contents;
  EXPECT_FALSE(confirm_mismatch(recording, playback));
}

}  // namespace
}  // namespace gpusoak
