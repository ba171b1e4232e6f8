#include "capsules/format/chunks.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <fstream>
#include <future>

// The capture library then needs one library less in somebody else's process.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

/// Higher levels are slower, and gain little on floating-point data.
constexpr int kCompressionLevel = 1;

[[noreturn]] void fail(const fs::path& path) {
  throw std::system_error(errno, std::generic_category(), "can't write " + path.string());
}

uint64_t chunk_count(uint64_t bytes) { return (bytes + kChunkBytes - 1) / kChunkBytes; }

template <class Byte>
std::span<Byte> chunk_in(std::span<Byte> bytes, uint64_t index) {
  return bytes.subspan(index * kChunkBytes, std::min(kChunkBytes, bytes.size() - index * kChunkBytes));
}

/// A large blob gets several threads.
void for_each_chunk(uint64_t bytes, const std::function<void(uint64_t index)>& work) {
  constexpr uint64_t kBytesPerThread = 16 << 20;
  constexpr uint64_t kMostThreads = 8;
  const uint64_t threads = std::clamp<uint64_t>(bytes / kBytesPerThread, 1, kMostThreads);
  const auto work_from = [&](uint64_t first) {
    for (uint64_t index = first; index < chunk_count(bytes); index += threads) work(index);
  };
  std::vector<std::future<void>> others;
  for (uint64_t first = 1; first < threads; ++first) others.push_back(std::async(std::launch::async, work_from, first));
  work_from(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace

std::string checksum_of(std::span<const uint8_t> bytes) {
  XXH128_canonical_t digest{};
  XXH128_canonicalFromHash(&digest, XXH3_128bits(bytes.data(), bytes.size()));
  std::string text;
  boost::algorithm::hex_lower(std::begin(digest.digest), std::end(digest.digest), std::back_inserter(text));
  return text;
}

void write_private_file(const fs::path& path, std::span<const uint8_t> content) {
  std::string draft = path.string() + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) fail(path);
  close(descriptor);
  std::ofstream file(draft, std::ios::binary);
  file.write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
  file.close();
  const bool is_in_place = file && rename(draft.c_str(), path.c_str()) == 0;
  if (is_in_place) return;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  fail(path);
}

Bytes read_bounded_file(const fs::path& path, uint64_t limit) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) throw BadCapsule("can't read " + path.string() + ": " + error.message());
  if (size > limit) throw BadCapsule(path.string() + " is larger than " + std::to_string(limit >> 10) + " KiB");
  Bytes content(size);
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(content.data()), std::ssize(content));
  if (!file) throw BadCapsule("can't read " + path.string() + ": " + std::generic_category().message(errno));
  return content;
}

Blob Chunks::store(std::span<const uint8_t> bytes) const {
  const int made = mkdir(folder_.c_str(), 0700);
  if (made != 0 && errno != EEXIST) fail(folder_);
  Blob blob{bytes.size(), std::string(chunk_count(bytes.size()) * kChecksumDigits, '0')};
  for_each_chunk(bytes.size(), [&](uint64_t index) {
    const auto chunk = chunk_in(bytes, index);
    const std::string name = checksum_of(chunk);
    std::ranges::copy(name, &blob.chunks[index * kChecksumDigits]);
    if (fs::exists(folder_ / name)) return;
    Bytes packed(ZSTD_compressBound(chunk.size()));
    const size_t size = ZSTD_compress(packed.data(), packed.size(), chunk.data(), chunk.size(), kCompressionLevel);
    if (ZSTD_isError(size) != 0) throw std::runtime_error(ZSTD_getErrorName(size));
    write_private_file(folder_ / name, std::span(packed).first(size));
  });
  return blob;
}

void Chunks::check_presence(const Blob& blob) const {
  for (size_t at = 0; at < blob.chunks.size(); at += kChecksumDigits) {
    const fs::path path = folder_ / blob.chunks.substr(at, kChecksumDigits);
    std::error_code error;
    const uint64_t size = fs::file_size(path, error);
    if (error) throw BadCapsule("can't read " + path.string() + ": " + error.message());
    if (size == 0) throw BadCapsule(path.string() + " is empty");
  }
}

Bytes Chunks::load(const Blob& blob) const {
  Bytes bytes(blob.bytes);
  for_each_chunk(blob.bytes, [&](uint64_t index) {
    const std::string name = blob.chunks.substr(index * kChecksumDigits, kChecksumDigits);
    const Bytes packed = read_bounded_file(folder_ / name, ZSTD_compressBound(kChunkBytes));
    const auto chunk = chunk_in(std::span(bytes), index);
    const size_t size = ZSTD_decompress(chunk.data(), chunk.size(), packed.data(), packed.size());
    if (size != chunk.size() || checksum_of(chunk) != name)
      throw BadCapsule((folder_ / name).string() + " has been cut short or altered");
  });
  return bytes;
}

}  // namespace gpusoak
