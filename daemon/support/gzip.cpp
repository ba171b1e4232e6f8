#include "daemon/support/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <stdexcept>

namespace gpusoak {

std::string gzipped(std::string_view content) {
  constexpr int kWithGzipHeader = 16;
  constexpr int kUsualMemoryLevel = 8;
  z_stream stream{};
  const int started = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, kUsualMemoryLevel,
                                   Z_DEFAULT_STRATEGY);
  if (started != Z_OK) throw std::runtime_error(zError(started));
  std::string packed(deflateBound(&stream, content.size()), 0);
  stream.next_in = reinterpret_cast<const Bytef*>(content.data());
  stream.avail_in = static_cast<uInt>(content.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);  // it can't fail with that much room
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace gpusoak
