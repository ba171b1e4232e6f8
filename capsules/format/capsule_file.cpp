#include "capsules/format/capsule_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "capsules/format/capsule_json.h"
#include "capsules/format/chunks.h"
#include "capsules/format/validation.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kMagic = "gpusoak capsule ";
constexpr std::string_view kHeading = "gpusoak capsule 2\n";
constexpr std::string_view kHeadingOfFormat1 = "gpusoak capsule 1\n";
constexpr uint64_t kLongestFile = 64 << 20;
constexpr uint64_t kLongestQualification = 1 << 20;
constexpr std::string_view kDraftPrefix = "draft-";

Bytes bytes_of(const std::string& text) { return {text.begin(), text.end()}; }
std::string json_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

void require(bool holds, const char* otherwise) {
  if (!holds) throw BadCapsule(otherwise);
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
  capsule.modules.clear();
  for (const Bytes& code : recording.code) capsule.modules.push_back(chunks.store(code));
  for (size_t i = 0; i < recording.before.size(); ++i) capsule.buffers[i].before = chunks.store(recording.before[i]);
  for (size_t i = 0; i < recording.after.size(); ++i) capsule.buffers[i].after = chunks.store(recording.after[i]);
  for (size_t i = 0; i < recording.data.size(); ++i) capsule.nodes[i].data = chunks.store(recording.data[i]);
  capsule.digests = chunks.store(
      {reinterpret_cast<const uint8_t*>(recording.digests.data()), recording.digests.size() * sizeof(uint64_t)});
  const std::string body = capsule_document(capsule);
  capsule.checksum = checksum_of(bytes_of(body));
  fs::path file = folder / (capsule.name() + kCapsuleExtension);
  write_private_file(file, bytes_of(std::string(kHeading) + capsule.checksum + "\n" + body));
  return file;
}

fs::path write_draft(const fs::path& folder, Recording& draft) {
  std::string own = folder / (std::string(kDraftPrefix) + "XXXXXX");
  const char* const made = mkdtemp(own.data());
  if (made == nullptr) throw std::system_error(errno, std::generic_category(), "can't write " + own);
  return write_capsule(own, draft);
}

std::vector<fs::path> drafts_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& own : fs::directory_iterator(folder)) {
    if (!own.is_directory() || !own.path().filename().string().starts_with(kDraftPrefix)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(own)) {
      if (entry.path().extension() == kCapsuleExtension) files.push_back(entry.path());
    }
  }
  std::ranges::sort(files, {}, [](const fs::path& file) { return fs::last_write_time(file); });
  return files;
}

Capsule parse_capsule(const Bytes& content) {
  const std::string_view text(reinterpret_cast<const char*>(content.data()), content.size());
  require(text.starts_with(kMagic), "it isn't a capsule");
  const size_t body_at = kHeading.size() + kChecksumDigits + 1;
  require(text.size() > body_at, "it has been cut short");
  const bool is_format_1 = text.starts_with(kHeadingOfFormat1);
  require(is_format_1 || text.starts_with(kHeading),
          "its format is newer than this gpusoak, which reads formats 1 and 2; upgrade gpusoak");
  const auto body = std::span(content).subspan(body_at);
  const std::string checksum = checksum_of(body);
  require(text.substr(kHeading.size()).starts_with(checksum + "\n"), "it has been cut short or altered");
  Capsule capsule = is_format_1 ? capsule_in_format_1(body) : capsule_in_document(body);
  capsule.checksum = checksum;
  validate(capsule);
  return capsule;
}

Capsule read_capsule(const fs::path& file) {
  const Bytes content = read_bounded_file(file, kLongestFile);
  return naming(file, [&] {
    Capsule capsule = parse_capsule(content);
    const Chunks chunks = chunks_of(file);
    chunks.check_presence(capsule.digests);
    for (const Blob& code : capsule.modules) chunks.check_presence(code);
    for (const CapsuleNode& node : capsule.nodes) chunks.check_presence(node.data);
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
    const Capsule& capsule = recording.capsule;
    for (const Blob& code : capsule.modules) recording.code.push_back(chunks.load(code));
    for (const CapsuleNode& node : capsule.nodes) recording.data.push_back(chunks.load(node.data));
    for (const Buffer& buffer : capsule.buffers) {
      recording.before.push_back(chunks.load(buffer.before));
      if (capsule.kind != Capsule::launch) continue;
      recording.after.push_back(buffer.after == buffer.before ? recording.before.back() : chunks.load(buffer.after));
    }
    const Bytes digests = chunks.load(capsule.digests);
    recording.digests.resize(digests.size() / sizeof(uint64_t));
    std::ranges::copy(digests, reinterpret_cast<uint8_t*>(recording.digests.data()));
  });
  return recording;
}

Bytes read_code(const fs::path& file, const Capsule& capsule) {
  return naming(file, [&] { return chunks_of(file).load(capsule.modules[capsule.kernel().module]); });
}

Qualification::Qualification(const fs::path& capsule_file, const Capsule& capsule, bool simulated)
    : file_(fs::path(capsule_file).replace_extension(simulated ? ".simulated" : ".qualified")),
      checksum_(capsule.checksum) {}

std::set<std::string> Qualification::cards() const {
  if (!fs::exists(file_)) return {};
  const Bytes content = read_bounded_file(file_, kLongestQualification);
  return naming(file_, [&] {
    const Json record = Json::parse(content);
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
