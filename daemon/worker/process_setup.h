// What a worker asks of the operating system before it starts CUDA or any thread.
#pragma once

#include <filesystem>

namespace gpusoak {

/// The service may read the kernel's log. A worker has no need to, and runs other people's code.
void drop_capabilities();

/// Workers that start together compute goldens on every core that they get. The supervisor and the monitor still have
/// to answer a scrape, and make way for a job, at once.
void yield_to_supervisor();

/// Takes host memory from the NUMA node of the card in this slot, as NVML names it, for as long as that node has any.
/// Copies from another node's can be half as fast. False if the card has a node and that is refused, as in most
/// containers.
bool prefer_memory_near(const std::string& pci, const std::filesystem::path& devices = "/sys/bus/pci/devices");

}  // namespace gpusoak
