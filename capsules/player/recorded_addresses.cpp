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

}  // namespace

RecordedAddresses::Window::Window(uint64_t address) : address_(address) {
  CUdeviceptr given = 0;
  GPUSOAK_DRIVER(cuMemAddressReserve, &given, kWindowBytes, 0, address, 0);
  if (given == address) return;
  GPUSOAK_DRIVER(cuMemAddressFree, given, kWindowBytes);
  throw AddressTaken(fmt::format("its address {:#x} is taken", address));
}

/// Releasing fails only once the context is lost, which the call that lost it has reported.
RecordedAddresses::Window::~Window() {
  if (mapped_.bytes > 0) GPUSOAK_DRIVER_FUNCTION(cuMemUnmap)(mapped_.offset, mapped_.bytes);
  GPUSOAK_DRIVER_FUNCTION(cuMemAddressFree)(address_, kWindowBytes);
}

void RecordedAddresses::Window::map(const ByteRange& pages, int device) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  CUmemGenericAllocationHandle memory = 0;
  GPUSOAK_DRIVER(cuMemCreate, &memory, pages.bytes, &properties, 0);
  const CUresult mapped = GPUSOAK_DRIVER_FUNCTION(cuMemMap)(pages.offset, pages.bytes, 0, memory, 0);
  GPUSOAK_DRIVER(cuMemRelease, memory);  // it stays until it is unmapped
  check_driver(mapped, "cuMemMap");
  mapped_ = pages;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  GPUSOAK_DRIVER(cuMemSetAccess, pages.offset, pages.bytes, &access, 1);
  // What a kernel reads just beyond a buffer is then the same in each run.
  GPUSOAK_DRIVER(cuMemsetD8, pages.offset, 0, pages.bytes);
}

RecordedAddresses::RecordedAddresses(std::span<const Buffer> buffers, int device) {
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> first_and_last_pages;
  for (const Buffer& buffer : buffers) {
    if (!buffer.variable.empty()) continue;
    const uint64_t end = buffer.address + buffer.before.bytes;
    for (uint64_t page = round_down(buffer.address, kPageBytes); page < end; page += kPageBytes) {
      auto& [first, last] = first_and_last_pages.try_emplace(round_down(page, kWindowBytes), page, page).first->second;
      first = std::min(first, page);
      last = std::max(last, page);
    }
  }
  // All are reserved first, since mapping memory may take addresses for the driver's own use.
  for (const auto& [window, pages] : first_and_last_pages) windows_.emplace_back(window);
  auto window = windows_.begin();
  for (const auto& [address, pages] : first_and_last_pages) {
    window->map({pages.first, pages.second + kPageBytes - pages.first}, device);
    ++window;
  }
}

}  // namespace gpusoak
