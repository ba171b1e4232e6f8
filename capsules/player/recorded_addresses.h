// Device memory at the virtual addresses that a capsule's allocations had.
#pragma once

#include <boost/noncopyable.hpp>
#include <list>
#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

class RecordedAddresses {
 public:
  /// Throws AddressTaken or DeviceError.
  RecordedAddresses(std::span<const Buffer> buffers, int device);

 private:
  /// One reservation, of which only the pages from the first to the last that is needed have memory.
  class Window : boost::noncopyable {
   public:
    explicit Window(uint64_t address);
    ~Window();
    void map(const ByteRange& pages, int device);

   private:
    uint64_t address_;
    ByteRange mapped_;
  };

  std::list<Window> windows_;
};

}  // namespace gpusoak
