#include "capsules/player/patcher.h"

#include <fmt/core.h>

#include "capsules/nvidia/driver.h"
#include "capsules/nvidia/sanitizer_api.h"
#include "kernels/core/library_search.h"

asm(R"(
  .pushsection .rodata
  .balign 16
gpusoak_delay_patches:
  .incbin ")" GPUSOAK_DELAY_PATCHES R"("
  .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const char gpusoak_delay_patches[];

namespace gpusoak {

template <class Function, class... Arguments>
void Patcher::call(const char* name, Arguments... arguments) const {
  auto* const function = library_ ? library_->find<Function>(name) : nullptr;
  if (function == nullptr) throw DeviceError(fmt::format("the Sanitizer API's library has no {}", name));
  const int result = function(arguments...);
  if (result == sanitizer::kSuccess) return;
  const char* text = "an unknown error";
  if (auto* const describe = library_->find<sanitizer::GetResultString>("sanitizerGetResultString"))
    describe(result, &text);
  throw DeviceError(fmt::format("{} from {}", text, name));
}

Patcher::Patcher(const std::string& path) {
  const std::string names[] = {"libsanitizer-public.so"};
  constexpr const char* kFolders[] = {"/usr/local/cuda/compute-sanitizer", "/usr/local/cuda-*/compute-sanitizer",
                                      "/opt/cuda/compute-sanitizer", "/opt/cuda/extras/compute-sanitizer"};
  for (const std::string& file : library_candidates(path, names, kFolders)) {
    const SharedLibrary library(file);
    if (!library.loaded()) continue;
    library_ = library;
    break;
  }
  if (!library_) {
    problem_ =
        "libsanitizer-public.so wasn't found; install the package cuda-sanitizer of the CUDA toolkit, and if need be "
        "name the library with --sanitizer PATH";
    return;
  }
  try {
    void* subscriber = nullptr;
    call<sanitizer::Subscribe>(
        "sanitizerSubscribe", &subscriber, +[](void*, int, uint32_t, const void*) {}, nullptr);
  } catch (const DeviceError& error) {
    problem_ = error.what();
  }
}

uint64_t Patcher::patch(CUmodule module, CUfunction function, const std::string& symbol, const Patches& patches,
                        DelayTable* table) {
  if (!has_patches_) {
    CUcontext context = nullptr;
    GPUSOAK_DRIVER(cuCtxGetCurrent, &context);
    call<sanitizer::AddPatches>("sanitizerAddPatches", gpusoak_delay_patches, context);
    has_patches_ = true;
  }
  const auto delay_at = [&](int instructions, const char* patch) {
    call<sanitizer::PatchInstructions>("sanitizerPatchInstructions", instructions, module, patch);
  };
  if (patches.shared_accesses) delay_at(sanitizer::kSharedAccess, "delay_shared");
  if (patches.global_accesses) delay_at(sanitizer::kGlobalAccess, "delay_global");
  if (patches.barriers) delay_at(sanitizer::kBarrier, "delay_barrier");
  call<sanitizer::PatchModule>("sanitizerPatchModule", module);
  call<sanitizer::SetCallbackData>("sanitizerSetCallbackData", function, table);
  uint64_t first_pc = 0;
  uint64_t size = 0;
  call<sanitizer::GetFunctionPcAndSize>("sanitizerGetFunctionPcAndSize", module, symbol.c_str(), &first_pc, &size);
  return first_pc;
}

Delays::Delays(Patcher& patcher, CUmodule module, const RecordedKernel& kernel, const Patches& patches) {
  table_->first_pc = patcher.patch(module, kernel.function(), kernel.symbol(), patches, on_device_.get());
  table_->shared_words_per_block = kernel.used_shared_bytes() / sizeof(Word) + 1;
  GPUSOAK_CUDA(cudaMemcpy(on_device_.get(), table_.get(), sizeof(DelayTable), cudaMemcpyHostToDevice));
  GPUSOAK_CUDA(cudaDeviceSynchronize());
}

void Delays::begin_batch(const Conditions& conditions, cudaStream_t stream) {
  DelayTable::Choice& choice = table_->choice;
  if (conditions.watches_accesses && !shared_history_) shared_history_ = device_array<SharedHistory>(1);
  choice.history = conditions.watches_accesses ? shared_history_.get() : nullptr;
  std::ranges::fill(choice.delays, conditions.delayed ? 0 : 1);
  for (const uint32_t offset : conditions.delayed.value_or(std::vector<uint32_t>()))
    choice.delays[offset / kInstructionBytes] = 1;
  GPUSOAK_CUDA(cudaMemcpyAsync(&on_device_->choice, &choice, sizeof choice, cudaMemcpyHostToDevice, stream));
  if (!conditions.watches_accesses) return;
  GPUSOAK_CUDA(cudaMemsetAsync(&on_device_->watch.trial, 0, sizeof(AccessWatch::OfTrial), stream));
  GPUSOAK_CUDA(cudaMemsetAsync(shared_history_.get(), 0, sizeof(SharedHistory), stream));
}

void Delays::download() {
  GPUSOAK_CUDA(cudaMemcpy(table_.get(), on_device_.get(), sizeof(DelayTable), cudaMemcpyDeviceToHost));
}

Execution Delays::execution() {
  download();
  Execution execution{.has_atomics = table_->has_atomics != 0};
  for (uint32_t index = 0; index < kTabledInstructions; ++index) {
    if (table_->has_run[index] != 0) execution.instructions.push_back(index * kInstructionBytes);
  }
  return execution;
}

AccessesSeen Delays::read_accesses() {
  download();
  const AccessWatch& watch = table_->watch;
  AccessesSeen seen{.stores_after_atomic = watch.stores_after_atomic != 0};
  for (uint32_t index = 0; index < kTabledInstructions; ++index) {
    const uint32_t offset = index * kInstructionBytes;
    if (watch.overwrites_atomics[index] != 0) seen.stores.push_back({offset, watch.trial.digests[index]});
    if (watch.is_load[index] == 0) continue;
    seen.loads.push_back({offset, watch.trial.digests[index], watch.is_shared[index] != 0,
                          watch.follows_atomic[index] != 0, watch.reads_target[index] != 0,
                          watch.feeds_atomic[index] != 0, watch.trial.sums[index]});
  }
  return seen;
}

}  // namespace gpusoak
