// Device memory at the virtual addresses that a capsule's allocations had.
#pragma once

#include <boost/noncopyable.hpp>
#include <list>
#include <set>
#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

/// Addresses stay reserved until the process ends, because the driver doesn't hand out again what it has got back.
class Reservations {
 public:
  /// Reserves those that it can. Any other allocation may take them, so all capsules' buffers should come first.
  void add(std::span<const Buffer> buffers);
  bool has(uint64_t window) const { return windows_.contains(window); }

 private:
  std::set<uint64_t> windows_;
};

class RecordedAddresses {
 public:
  /// Throws AddressTaken or DeviceError.
  RecordedAddresses(std::span<const Buffer> buffers, Reservations& reservations, int device);

 private:
  class Mapping : boost::noncopyable {
   public:
    Mapping(const ByteRange& pages, int device);
    ~Mapping();

   private:
    ByteRange pages_;
  };

  std::list<Mapping> mappings_;
};

}  // namespace gpusoak
