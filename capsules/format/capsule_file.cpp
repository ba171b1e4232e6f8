#include "capsules/format/capsule_file.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "capsules/format/chunks.h"

namespace gpusoak {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Blob, bytes, chunks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ByteRange, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Buffer, address, variable, before, after, unwritten)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pointer, argument, address)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedLaunch, grid, block, cluster, shared_bytes, cooperative)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordingCard, uuid, model, architecture, sm_count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Capsule, symbol, title, program, card, launch, parameters, pointers, code, buffers)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kMagic = "gpusoak capsule ";
constexpr std::string_view kHeading = "gpusoak capsule 1\n";
constexpr uint64_t kLongestFile = 16 << 20;
constexpr uint64_t kLongestQualification = 1 << 20;
constexpr ptrdiff_t kMostValues = 300'000;
constexpr uint64_t kMostCodeBytes = uint64_t{1} << 30;
constexpr uint64_t kAddressLimit = uint64_t{1} << 57;

Bytes bytes_of(const std::string& text) { return {text.begin(), text.end()}; }
std::string json_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

void require(bool holds, const char* otherwise) {
  if (!holds) throw BadCapsule(otherwise);
}

/// Counting first bounds the memory that the parser can take.
Json parse(std::span<const uint8_t> text) {
  const auto begins_value = [](uint8_t letter) { return letter == '[' || letter == '{' || letter == ','; };
  require(std::ranges::count_if(text, begins_value) <= kMostValues, "it has too many values");
  return Json::parse(text.begin(), text.end());
}

void validate(const Blob& blob, uint64_t most_bytes) {
  require(blob.bytes > 0, "it has a buffer with no bytes, or no code");
  require(blob.bytes <= most_bytes, "it is too large: the limits are 32 GiB of memory and 1 GiB of code");
  const bool has_each_chunk = blob.chunks.size() == (blob.bytes + kChunkBytes - 1) / kChunkBytes * kChecksumDigits;
  require(has_each_chunk && blob.chunks.find_first_not_of("0123456789abcdef") == std::string::npos,
          "its list of chunks is malformed");
}

void validate(const Buffer& buffer, uint64_t most_bytes) {
  validate(buffer.before, most_bytes);
  validate(buffer.after, most_bytes);
  const uint64_t size = buffer.before.bytes;
  require(buffer.after.bytes == size, "a buffer changes its size");
  require(buffer.address > 0 && buffer.address < kAddressLimit, "a buffer has an impossible address");
  uint64_t end = 0;
  for (const auto& [offset, bytes] : buffer.unwritten) {
    require(offset >= end && offset <= size && bytes <= size - offset, "a range lies outside its buffer");
    end = offset + bytes;
  }
}

void validate(const RecordedLaunch& launch) {
  const auto fit = [](const Sides& sides, const Sides& most) {
    return std::ranges::equal(sides, most, [](uint32_t side, uint32_t limit) { return side >= 1 && side <= limit; });
  };
  require(fit(launch.grid, {0x7fffffff, 0xffff, 0xffff}) && fit(launch.block, {1024, 1024, 64}) &&
              launch.threads() <= 1024 && (launch.cluster == Sides{} || fit(launch.cluster, {64, 64, 64})) &&
              launch.shared_bytes <= 1 << 20,
          "no GPU can run its launch");
}

void validate(const Capsule& capsule) {
  require(!capsule.symbol.empty(), "it names no kernel");
  for (const std::string* text : {&capsule.title, &capsule.program, &capsule.card.uuid, &capsule.card.model})
    require(text->size() <= 3 * kLongestTitle, "a name in it is too long");
  require(capsule.parameters.size() <= 32 << 10, "its parameters are over 32 KiB");
  require(capsule.buffers.size() <= kMostBuffers, "it has too many buffers");
  validate(capsule.launch);
  validate(capsule.code, kMostCodeBytes);
  uint64_t room = kMostCapsuleBytes;
  for (const Buffer& buffer : capsule.buffers) {
    validate(buffer, room);
    room -= buffer.before.bytes;
  }
}

template <class Read>
auto naming(const fs::path& file, Read read) {
  try {
    return read();
  } catch (const BadCapsule& error) {
    throw BadCapsule(file.string() + " can't be used: " + error.what());
  } catch (const Json::exception& error) {
    throw BadCapsule(file.string() + " can't be used: " + error.what());
  }
}

/// A link to a capsule leads to its chunks too.
Chunks chunks_of(const fs::path& file) { return Chunks(fs::weakly_canonical(fs::absolute(file)).parent_path()); }

}  // namespace

fs::path write_capsule(const fs::path& folder, Recording& recording) {
  const Chunks chunks(folder);
  Capsule& capsule = recording.capsule;
  capsule.code = chunks.store(recording.code);
  for (size_t i = 0; i < capsule.buffers.size(); ++i) {
    capsule.buffers[i].before = chunks.store(recording.before[i]);
    capsule.buffers[i].after = chunks.store(recording.after[i]);
  }
  const std::string body = json_of(capsule);
  capsule.checksum = checksum_of(bytes_of(body));
  fs::path file = folder / (capsule.name() + kCapsuleExtension);
  write_private_file(file, bytes_of(std::string(kHeading) + capsule.checksum + "\n" + body));
  return file;
}

Capsule parse_capsule(const Bytes& content) {
  const std::string_view text(reinterpret_cast<const char*>(content.data()), content.size());
  require(text.starts_with(kMagic), "it isn't a capsule");
  const size_t body_at = kHeading.size() + kChecksumDigits + 1;
  require(text.size() > body_at, "it has been cut short");
  require(text.starts_with(kHeading), "its format is newer than this gpusoak, which reads format 1; upgrade gpusoak");
  const auto body = std::span(content).subspan(body_at);
  const std::string checksum = checksum_of(body);
  require(text.substr(kHeading.size()).starts_with(checksum + "\n"), "it has been cut short or altered");
  try {
    auto capsule = parse(body).get<Capsule>();
    capsule.checksum = checksum;
    validate(capsule);
    return capsule;
  } catch (const Json::exception& error) {
    throw BadCapsule(error.what());
  }
}

Capsule read_capsule(const fs::path& file) {
  const Bytes content = read_bounded_file(file, kLongestFile);
  return naming(file, [&] {
    Capsule capsule = parse_capsule(content);
    const Chunks chunks = chunks_of(file);
    chunks.check_presence(capsule.code);
    for (const Buffer& buffer : capsule.buffers) {
      chunks.check_presence(buffer.before);
      if (buffer.after != buffer.before) chunks.check_presence(buffer.after);
    }
    return capsule;
  });
}

Recording read_recording(const fs::path& file) {
  Recording recording{read_capsule(file)};
  naming(file, [&] {
    const Chunks chunks = chunks_of(file);
    recording.code = chunks.load(recording.capsule.code);
    for (const Buffer& buffer : recording.capsule.buffers) {
      recording.before.push_back(chunks.load(buffer.before));
      recording.after.push_back(buffer.after == buffer.before ? recording.before.back() : chunks.load(buffer.after));
    }
  });
  return recording;
}

Bytes read_code(const fs::path& file, const Capsule& capsule) {
  return naming(file, [&] { return chunks_of(file).load(capsule.code); });
}

Qualification::Qualification(const fs::path& capsule_file, const Capsule& capsule, bool simulated)
    : file_(fs::path(capsule_file).replace_extension(simulated ? ".simulated" : ".qualified")),
      checksum_(capsule.checksum) {}

std::set<std::string> Qualification::cards() const {
  if (!fs::exists(file_)) return {};
  const Bytes content = read_bounded_file(file_, kLongestQualification);
  return naming(file_, [&] {
    const Json record = parse(content);
    require(record.at("format") == 1, "its format is newer than this gpusoak; upgrade gpusoak");
    require(record.at("checksum") == checksum_, "it belongs to another capsule; delete it");
    return record.at("cards").get<std::set<std::string>>();
  });
}

void Qualification::add(const std::string& uuid) const {
  std::set<std::string> all = cards();
  all.insert(uuid);
  write_private_file(file_, bytes_of(json_of({{"format", 1}, {"checksum", checksum_}, {"cards", all}})));
}

void Qualification::withdraw() const { fs::remove(file_); }

}  // namespace gpusoak
