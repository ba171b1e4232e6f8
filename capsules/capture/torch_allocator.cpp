#include "capsules/capture/torch_allocator.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <span>

namespace gpusoak {
namespace {

/// c10::reportMemoryUsageToProfiler. Its last argument is a struct of two bytes, and a negative size is a free.
constexpr const char* kReportSymbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
using ReportUsage = void(void* address, int64_t bytes, size_t allocated, size_t reserved, uint16_t device);

std::atomic<ReportUsage*> torch_report = nullptr;
std::atomic<void (*)(const MemoryEvent&)> torch_listener = nullptr;

void report_usage(void* address, int64_t bytes, size_t allocated, size_t reserved, uint16_t device) {
  torch_listener.load()({{reinterpret_cast<uint64_t>(address), static_cast<uint64_t>(std::abs(bytes))}, bytes > 0});
  torch_report.load()(address, bytes, allocated, reserved, device);
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF's addresses are numbers.
/// Rewrites the entries through which a library calls this symbol.
void redirect(const link_map& library, std::string_view symbol, ReportUsage* replacement) {
  std::map<int64_t, uint64_t> dynamic;
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry)
    dynamic[entry->d_tag] = entry->d_un.d_ptr;
  const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(dynamic[DT_SYMTAB]);
  const auto* const names = reinterpret_cast<const char*>(dynamic[DT_STRTAB]);
  const auto page_bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation :
         std::span(reinterpret_cast<const Elf64_Rela*>(dynamic[table]), dynamic[size] / sizeof(Elf64_Rela))) {
      if (names + symbols[ELF64_R_SYM(relocation.r_info)].st_name != symbol) continue;
      const uint64_t slot = library.l_addr + relocation.r_offset;
      const int opened =
          mprotect(reinterpret_cast<void*>(slot - slot % page_bytes), page_bytes, PROT_READ | PROT_WRITE);
      if (opened == 0) *reinterpret_cast<ReportUsage**>(slot) = replacement;
    }
  }
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

void watch_torch_allocator(void (*listener)(const MemoryEvent&)) {
  if (torch_report != nullptr) return;
  void* const allocator = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  if (allocator == nullptr) return;
  torch_listener = listener;
  torch_report = reinterpret_cast<ReportUsage*>(dlsym(allocator, kReportSymbol));
  const link_map* library = nullptr;
  dlinfo(allocator, RTLD_DI_LINKMAP, &library);
  if (torch_report != nullptr && library != nullptr) redirect(*library, kReportSymbol, report_usage);
}

}  // namespace gpusoak
