// The library's entry for NVTX, which tells the recorder of the program's ranges.
#include <atomic>

#include "capsules/capture/observer.h"
#include "capsules/nvidia/nvtx_api.h"

namespace gpusoak {
namespace {

/// The handle of a domain or of a registered text is that text, which stays where it is for good.
using Handle = const char*;

thread_local std::map<Handle, std::vector<uint64_t>> pushed_ranges;

Handle handle_for(const char* text) {
  static std::mutex mutex;
  static auto& texts = *std::make_unique<std::set<std::string>>().release();
  const std::scoped_lock lock(mutex);
  return texts.insert(text != nullptr ? text : "").first->c_str();
}

const char* text_of(const nvtx::Attributes* given) {
  const bool has_text = given != nullptr &&
                        (given->message_type == nvtx::kAsciiMessage || given->message_type == nvtx::kRegisteredMessage);
  return has_text ? given->message : nullptr;
}

uint64_t start_range(const char* name) {
  static std::atomic<uint64_t> ranges = 0;
  const uint64_t id = ++ranges;
  if (name != nullptr) Observer::instance()->tell([&](CapsuleRecorder& recorder) { recorder.range_begins(id, name); });
  return id;
}

void end_range(uint64_t id) {
  Observer::instance()->tell([&](CapsuleRecorder& recorder) { recorder.range_ends(id); });
}

/// These two return the range's depth.
int push_range(Handle domain, const char* name) {
  std::vector<uint64_t>& stack = pushed_ranges[domain];
  stack.push_back(start_range(name));
  return static_cast<int>(stack.size() - 1);
}

int pop_range(Handle domain) {
  std::vector<uint64_t>& stack = pushed_ranges[domain];
  if (stack.empty()) return -1;
  end_range(stack.back());
  stack.pop_back();
  return static_cast<int>(stack.size());
}

class FunctionTable {
 public:
  FunctionTable(const nvtx::Callbacks& callbacks, int module) { callbacks.get_table(module, &table_, &count_); }

  template <class Function>
  void set(unsigned id, Function* function) const {
    if (id < count_ && table_[id] != nullptr) *table_[id] = reinterpret_cast<nvtx::AnyFunction>(function);
  }

 private:
  nvtx::AnyFunction** table_ = nullptr;
  unsigned count_ = 0;
};

void hear_of_ranges(const nvtx::Callbacks& callbacks) {
  using namespace nvtx;
  const FunctionTable core(callbacks, kCore);
  core.set(
      kRangeStartEx, +[](const Attributes* given) { return start_range(text_of(given)); });
  core.set(kRangeStartA, start_range);
  core.set(kRangeEnd, end_range);
  core.set(
      kRangePushEx, +[](const Attributes* given) { return push_range(nullptr, text_of(given)); });
  core.set(
      kRangePushA, +[](const char* name) { return push_range(nullptr, name); });
  core.set(
      kRangePushW, +[](const wchar_t* /*name*/) { return push_range(nullptr, nullptr); });
  core.set(
      kRangePop, +[] { return pop_range(nullptr); });
  const FunctionTable domains(callbacks, kDomains);
  domains.set(
      kDomainRangeStartEx, +[](Handle /*domain*/, const Attributes* given) { return start_range(text_of(given)); });
  domains.set(
      kDomainRangeEnd, +[](Handle /*domain*/, uint64_t id) { end_range(id); });
  domains.set(
      kDomainRangePushEx, +[](Handle domain, const Attributes* given) { return push_range(domain, text_of(given)); });
  domains.set(kDomainRangePop, pop_range);
  domains.set(
      kDomainRegisterStringA, +[](Handle /*domain*/, const char* text) { return handle_for(text); });
  domains.set(kDomainCreateA, handle_for);
}

}  // namespace
}  // namespace gpusoak

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(gpusoak::nvtx::GetExportTable* get_table) try {
  using namespace gpusoak;
  const auto* const callbacks = static_cast<const nvtx::Callbacks*>(get_table(nvtx::kCallbackTable));
  if (Observer::instance() == nullptr || callbacks == nullptr) return 0;
  hear_of_ranges(*callbacks);
  return 1;
} catch (const std::exception&) {
  return 0;
}
