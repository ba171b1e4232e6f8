#include "capsules/player/recorded_addresses.h"

#include <fmt/core.h>

#include <map>

#include "capsules/nvidia/driver.h"
#include "capsules/player/player.h"

namespace gpusoak {
namespace {

/// The driver honours a wish for an address when the reservation has this size and alignment.
constexpr uint64_t kWindowBytes = 32 * kMiB;
constexpr uint64_t kPageBytes = 2 * kMiB;

constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }

/// By window, its pages from the first to the last that is needed.
std::map<uint64_t, ByteRange> pages_of(std::span<const Buffer> buffers) {
  std::map<uint64_t, ByteRange> windows;
  for (const Buffer& buffer : buffers) {
    if (!buffer.variable.empty()) continue;
    const uint64_t end = buffer.address + buffer.before.bytes;
    for (uint64_t page = round_down(buffer.address, kPageBytes); page < end; page += kPageBytes) {
      ByteRange& pages = windows.try_emplace(round_down(page, kWindowBytes), ByteRange{page, 0}).first->second;
      const uint64_t first = std::min(pages.offset, page);
      pages = {first, std::max(pages.offset + pages.bytes, page + kPageBytes) - first};
    }
  }
  return windows;
}

CUmemLocation location_of(int device) {
  CUmemLocation location{};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = device;
  return location;
}

}  // namespace

void Reservations::add(std::span<const Buffer> buffers) {
  for (const auto& [window, pages] : pages_of(buffers)) {
    if (has(window)) continue;
    CUdeviceptr given = 0;
    const CUresult result = GPUSOAK_DRIVER_FUNCTION(cuMemAddressReserve)(&given, kWindowBytes, 0, window, 0);
    // Another address than the wish is kept too, since a later capsule may need it.
    if (result == CUDA_SUCCESS) windows_.insert(given);
  }
}

RecordedAddresses::Mapping::Mapping(const ByteRange& pages, int device) : pages_(pages) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = location_of(device);
  CUmemGenericAllocationHandle memory = 0;
  GPUSOAK_DRIVER(cuMemCreate, &memory, pages.bytes, &properties, 0);
  const CUresult mapped = GPUSOAK_DRIVER_FUNCTION(cuMemMap)(pages.offset, pages.bytes, 0, memory, 0);
  GPUSOAK_DRIVER(cuMemRelease, memory);  // it stays until it is unmapped
  check_driver(mapped, "cuMemMap");
}

/// This fails only once the context is lost, which the call that lost it has reported.
RecordedAddresses::Mapping::~Mapping() { GPUSOAK_DRIVER_FUNCTION(cuMemUnmap)(pages_.offset, pages_.bytes); }

RecordedAddresses::RecordedAddresses(std::span<const Buffer> buffers, Reservations& reservations, int device) {
  reservations.add(buffers);
  const std::map<uint64_t, ByteRange> windows = pages_of(buffers);
  for (const auto& [window, pages] : windows) {
    if (!reservations.has(window)) throw AddressTaken(fmt::format("its address {:#x} is taken", window));
  }
  const CUmemAccessDesc access{location_of(device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  for (const auto& [window, pages] : windows) {
    mappings_.emplace_back(pages, device);
    GPUSOAK_DRIVER(cuMemSetAccess, pages.offset, pages.bytes, &access, 1);
    // What a kernel reads just beyond a buffer is then the same in each run.
    GPUSOAK_DRIVER(cuMemsetD8, pages.offset, 0, pages.bytes);
  }
}

}  // namespace gpusoak
