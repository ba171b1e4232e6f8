// Programs for the stand-in driver.
#include <iostream>

#include "tests/fake_driver/fake_cuda.h"

namespace {

using namespace fake;
using gpusoak::cupti::TwoArguments;

constexpr const char* kPlain = "_Z14with_variablesPKfPf";
constexpr const char* kReader = "_Z15onto_new_memoryPKfPf";
constexpr const char* kAtomics = "_Z12with_atomicsPKfPf";
/// Two blocks write this much on a simulated GPU.
constexpr int64_t kTensorBytes = 256;

void order(CUstream first, CUstream second) {
  const TwoArguments<uint64_t, CUstream> record{7, first};
  const TwoArguments<CUstream, uint64_t> wait{second, 7};
  call("cuEventRecord", &record);
  call("cuStreamWaitEvent", &wait);
}

/// Its tensors are cut out of one allocation that has been used before.
void take_step(uint64_t pool, std::string_view flaw) {
  const auto tensor = [&](uint64_t number) {
    report_tensor(pool + 1024 * number, kTensorBytes);
    return pool + 1024 * number;
  };
  CUstream main = stream_number(1);
  CUstream side = stream_number(2);
  const uint64_t first = tensor(1);
  launch(kPlain, flaw == "unwritten" ? 1 : 2, pool, first, main);
  if (flaw == "host_waits") call("cuStreamSynchronize", &main);
  if (flaw != "missing_wait" && flaw != "host_waits") order(main, side);
  const uint64_t second = tensor(2);
  launch(kReader, 2, first, second, side);
  const uint64_t third = tensor(3);
  launch(kAtomics, 2, pool, third, main);
  order(side, main);
  launch(kPlain, 2, third, pool, main);
  for (const uint64_t each : {first, second, third}) report_tensor(each, -kTensorBytes);
}

}  // namespace

extern "C" {

void run_program(const char* cubin) {
  start(cubin);
  const uint64_t counter = allocate(1000);
  const uint64_t table = allocate(64);
  upload(table, allocate(300'000));
  for (const uint32_t blocks : {1, 1, 1, 2}) launch(kPlain, blocks, counter + 8, table);

  launch("_Z17on_managed_memoryPf", 1, allocate(8, Memory::managed));
  launch("_Z14on_host_memoryPf", 1, allocate(8, Memory::host));
  launch("_Z16through_pointersPKPf", 1, allocate(8, Memory::other_gpu));
  launch(kReader, 1, allocate(3 << 20));
  uint64_t texture = 5;
  const uint64_t* const place = &texture;
  call("cuTexObjectCreate", &place);
  launch(kAtomics, 1, counter, texture);
  make_graph([&] { launch("_Z10in_a_graphPf", 1, counter); });
  std::cout << "counted " << int{*at(counter + 8)} << (has_broken_a_graph() ? ", and the graph broke" : "")
            << std::endl;
}

/// Three steps of four launches each, and then the same as a graph. `flaw` is one of those in take_step.
void run_steps(const char* cubin, const char* flaw) {
  start(cubin);
  const uint64_t pool = allocate(4096);
  std::fill_n(at(pool), 4096, 0x5a);
  for (int step = 0; step < 3; ++step) {
    call("cuProfilerStart", nullptr);
    in_nvtx_range("train", [&] { in_nvtx_range("inner", [&] { take_step(pool, flaw); }); });
    call("cuProfilerStop", nullptr);
  }
  launch_graph(make_graph([&] {
    take_step(pool, flaw);
    launch(kPlain, 3, pool, pool + 2048);
  }));
}
}
