// The in-process half of the benchmark: each check's speed beside its ceiling, as one JSON document. run.py reads it.
#include <fmt/core.h>

#include <future>
#include <iostream>

#include "daemon/ledger/json.h"
#include "daemon/monitor/sensor.h"
#include "daemon/worker/link_plan.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/tester.h"
#include "daemon/worker/walk.h"
#include "kernels/device/cuda_batch.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr auto kWarmUp = 1s;
constexpr auto kMeasured = 2s;

/// Calls `work`, which returns how much it did, and gives the amount per second of wall time after a warm-up.
double rate_of(const std::function<double()>& work) {
  for (const auto start = Clock::now(); Clock::now() - start < kWarmUp;) work();
  const auto start = Clock::now();
  double amount = 0;
  while (Clock::now() - start < kMeasured) amount += work();
  return amount / std::chrono::duration<double>(Clock::now() - start).count();
}

/// In the batches of a burn-in's sustained phase, with their set-up, poison and comparison.
double trials_per_second(Tester& tester, const Job& job) {
  Prepared prepared = tester.prepare(job);
  return rate_of([&] {
    const Tally tally = tester.run(prepared, {500ms}).tally();
    if (tally.failures > 0) throw std::runtime_error(job.kernel->name + " failed");
    return static_cast<double>(tally.trials);
  });
}

double work_per_second(Tester& tester, const Job& job) { return trials_per_second(tester, job) * job.work_per_trial(); }

Job heaviest(const Tester& tester, const char* kernel) {
  return heaviest_job(tester.device(), *find_kernel(kernel)).value_or(Job());
}

Job heaviest_fresh(const Tester& tester, const char* kernel) {
  return heaviest_fresh_job(tester.device(), *find_kernel(kernel)).value_or(Job());
}

/// A job's speed, with the card's readings near the end of the measurement. NVML's power is the mean of the last
/// second.
Json speed_and_readings(Tester& tester, const Job& job, const std::function<Telemetry()>& read) {
  auto readings = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(kWarmUp + 0.9 * kMeasured);
    return read();
  });
  const double speed = work_per_second(tester, job);
  Json out = Json(readings.get()).at("readings");
  out["speed"] = speed;
  return out;
}

/// Of each check's instructions together, with the card to themselves.
Json fresh_results_per_sm(const Card& card) {
  Json rates;
  WalkTester tester(open_walker(card), card, {{}, 0}, Seconds(0), [](const Message&) {});
  for (const char* check : kRowCheckNames) {
    double results = 0;
    InstructionWalk walk(tester, Itinerary(rows_of(check, card.architecture), {}), [&](const Result& result) {
      if (result.tally.failures > 0) throw std::runtime_error(result.trial.instruction + " failed");
      results += result.fresh.per_sm;
    });
    const auto start = Clock::now();
    walk.touch_each("");
    while (Clock::now() - start < 300ms) walk.walk(50ms, "");
    rates[check] = results / Seconds(Clock::now() - start).count();
  }
  return rates;
}

/// The same launch and comparison, reading the result back after each. It spins, which is the quickest way to wait.
double synced_trials_per_second(const Card& card, const Job& job) {
  const CudaCard gpu("");
  const BatchMemory memory{gpu};
  const std::vector<Word> golden = compute_golden(*job.kernel, job.problem);
  GPUSOAK_CUDA(cudaMemcpy(gpu.scratch(), golden.data(), golden.size() * sizeof(Word), cudaMemcpyHostToDevice));
  Scoreboard board{};
  board.progress.first_seed = job.problem.seed;
  GPUSOAK_CUDA(cudaMemcpy(gpu.board(), &board, sizeof board, cudaMemcpyHostToDevice));
  const Frame frame = memory.frame_for(job);
  const Comparison comparison{frame, gpu.scratch(), memory.saved_words.get(), gpu.board(), card.shared_capacity};
  return rate_of([&] {
    enqueue(job.form->entry(), {job.launch.grid, job.launch.block, job.shape().shared_bytes}, gpu.stream(), frame);
    enqueue_comparison(comparison, card, gpu.stream());
    GPUSOAK_CUDA(cudaMemcpyAsync(&memory.host_board->failures, &gpu.board()->failures, sizeof(uint32_t),
                                 cudaMemcpyDeviceToHost, gpu.stream()));
    while (cudaStreamQuery(gpu.stream()) == cudaErrorNotReady) continue;
    return 1.0;
  });
}

/// The library call alone, on the check's own shape and data.
double library_operations_per_second(const Device& device) {
  const Job job = heaviest_job(device, *find_kernel("gemm_bf16")).value_or(Job());
  const auto workspace = device_array<Word>(job.shape().workspace_bytes / sizeof(Word));
  const Stream stream = make_stream();
  const Trial trial{job.problem, {.workspace = workspace.get()}, stream.get()};
  const std::unique_ptr<Routine> routine = std::get<ByRoutine>(job.form->code).make(trial);
  routine->set_up(trial);
  return rate_of([&] {
    constexpr int kCalls = 50;
    for (int i = 0; i < kCalls; ++i) routine->run(trial);
    GPUSOAK_CUDA(cudaStreamSynchronize(stream.get()));
    return kCalls * job.shape().work_per_slot;
  });
}

/// Bytes read plus bytes written.
double copied_bytes_per_second() {
  constexpr size_t kBytes = size_t{1} << 30;
  const auto from = device_array<char>(kBytes);
  const auto to = device_array<char>(kBytes);
  GPUSOAK_CUDA(cudaMemset(from.get(), 0x5a, kBytes));
  return rate_of([&] {
    constexpr int kCopies = 100;
    for (int i = 0; i < kCopies; ++i)
      GPUSOAK_CUDA(cudaMemcpyAsync(to.get(), from.get(), kBytes, cudaMemcpyDeviceToDevice));
    GPUSOAK_CUDA(cudaDeviceSynchronize());
    return 2.0 * kCopies * kBytes;
  });
}

/// With both ends on one card. A batch of the first pass is timed whole, with its set-up.
Json link_speeds(const std::string& uuid) {
  const std::unique_ptr<Links> links = open_cuda_links({&uuid, 1});
  const LinkOrder order{.uuids = {uuid}, .checks = {LinkCheck::peer_copy, LinkCheck::peer_access}, .loopback = true};
  Json out;
  for (const LinkStep& step : plan_link_pass(order, pairs_of(order), 0)) {
    const Crossing crossing{.check = step.check, .is_timed = !step.together};
    std::vector<double> speeds;
    const double batches_per_second = rate_of([&] {
      speeds.push_back(links->run({&crossing, 1}, step.time, step.together).front().bytes_per_second);
      return 1.0;
    });
    out[step.together ? "together" : "alone"][name_of(step.check)] = {{"speed", median(speeds)},
                                                                      {"seconds", 1 / batches_per_second}};
  }
  return out;
}

/// Failures of two timing bugs, at launches where they are rare, with each of the two disturbances and without.
Json disturbances(Tester& tester) {
  const uint32_t sms = tester.device().card().sm_count;
  const SubjectName barrier{"register_chain", "missing_barrier"};
  const SubjectName duplicates{"gauss_jordan", "duplicate_blocks"};
  const std::pair<SubjectName, Wish> cases[] = {{barrier, {0, sms, 512, 1}},
                                                {barrier, {0, 2 * sms, 64, 2}},
                                                {barrier, {0, 2 * sms, 128, 2}},
                                                {barrier, {0, 3 * sms, 64, 3}},
                                                {barrier, {0, sms + 1, 256, 2}},
                                                {duplicates, {0}},
                                                {duplicates, {1}},
                                                {duplicates, {2}}};
  Json rows = Json::array();
  for (const auto& [name, wish] : cases) {
    const auto [kernel, form] = make_roster(tester.device().card(), {&name, 1}).subjects.at(0);
    const Job plain = fit(tester.device(), *kernel, *form, wish);
    Json row = {{"bug", name.text()}, {"launch", launch_text(record_of(plain))}};
    for (const std::string mode : {"plain", "scratch", "shuffled"}) {
      Job job = plain;
      job.launch.stress = mode == "scratch" ? Stress::scratch : Stress::none;
      job.launch.shuffled_threads = mode == "shuffled";
      Prepared prepared = tester.prepare(job);
      if (mode != "shuffled" || form->is_tiled()) row[mode] = tester.run(prepared, {.trials = 1000}).tally().failures;
    }
    rows.push_back(row);
  }
  return rows;
}

Json planted_fault_shares() {
  constexpr uint64_t kFaults = 10'000;
  std::map<std::string, std::future<double>> running;
  for (const Kernel& kernel : all_kernels()) {
    if (!kernel.planted_fault_shows) continue;
    for (uint32_t variant = 0; variant < kernel.variants.size(); ++variant) {
      running[fmt::format("{} ({})", kernel.name, kernel.variants[variant].name)] =
          std::async(std::launch::async, [shows = *kernel.planted_fault_shows, variant] {
            double shown = 0;
            for (uint64_t seed = 0; seed < kFaults; ++seed) shown += shows(seed, variant) ? 1 : 0;
            return shown / kFaults;
          });
    }
  }
  Json shares;
  for (auto& [name, share] : running) shares[name] = share.get();
  return shares;
}

Json measure_gpu(const GpuIdentity& gpu, Sensor& sensor) {
  const std::unique_ptr<Device> device = open_cuda_device(gpu.uuid, {.share = 0.5});
  GoldenPool goldens("", 1, true, [](const Note&) {});
  Tester tester(*device, goldens, 1, [](const Message&) {});
  const Kernel& rmsd = *find_kernel("rmsd");
  const Job small = fit(*device, rmsd, rmsd.forms.front(), {0, device->card().sm_count, 128});

  Json out = {{"card", gpu},
              {"small_trials", trials_per_second(tester, small)},
              {"synced_trials", synced_trials_per_second(device->card(), small)}};
  const auto read = [&] { return sensor.survey(true).gpus[gpu.uuid].telemetry; };
  out["sms"] = device->card().sm_count;
  out["fp32"] = speed_and_readings(tester, heaviest(tester, "fp32"), read);
  out["fresh_fp32"] = speed_and_readings(tester, heaviest_fresh(tester, "fp32"), read);
  out["fresh_fp64"] = speed_and_readings(tester, heaviest_fresh(tester, "fp64"), read);
  out["fresh_results"] = fresh_results_per_sm(device->card());
  for (const char* kernel : {"memory", "gemm_fp64", "gemm_bf16"})
    out[kernel] = work_per_second(tester, heaviest(tester, kernel));
  out["library_bf16"] = library_operations_per_second(*device);
  if (find_kernel("wgmma_bf16")->applies(gpu.architecture))
    out["wgmma_bf16"] = speed_and_readings(tester, heaviest_fresh(tester, "wgmma_bf16"), read);
  out["copy"] = copied_bytes_per_second();
  out["links"] = link_speeds(gpu.uuid);
  out["disturbances"] = disturbances(tester);
  return out;
}

}  // namespace
}  // namespace gpusoak

int main() try {
  using namespace gpusoak;
  const std::unique_ptr<Sensor> sensor = make_nvml_sensor();
  const Inventory inventory = sensor->inventory();
  Json out = inventory.gpus.empty() ? Json::object() : measure_gpu(inventory.gpus.front().identity, *sensor);
  out["driver"] = inventory.driver;
  out["planted"] = planted_fault_shares();
  std::cout << out.dump(2) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
