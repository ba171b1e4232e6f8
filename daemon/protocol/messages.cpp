#include "daemon/protocol/messages.h"

#include <boost/mp11/tuple.hpp>

#include "daemon/ledger/json.h"

/// Both ends are one binary, so an alternative's number can stand for its kind.
template <class... Kinds>
struct nlohmann::adl_serializer<std::variant<Kinds...>> {
  static void to_json(json& out, const std::variant<Kinds...>& value) {
    std::visit([&](const auto& body) { out = json::array({value.index(), body}); }, value);
  }
  static void from_json(const json& in, std::variant<Kinds...>& value) {
    value = gpusoak::alternative_from_json<std::variant<Kinds...>>(in.at(0), in.at(1));
  }
};

template <class Empty>
struct nlohmann::adl_serializer<
    Empty, std::enable_if_t<boost::mp11::mp_contains<std::tuple<gpusoak::Idle, gpusoak::Stop, gpusoak::SurveyNow,
                                                                gpusoak::LinkPassDone, gpusoak::CapsulesDone>,
                                                     Empty>::value>> {
  static void to_json(json& /*out*/, const Empty& /*empty*/) {}
  static void from_json(const json& /*in*/, Empty& /*empty*/) {}
};

namespace gpusoak {

inline void to_json(Json& out, const Job& job) { out = record_of(job); }
inline void from_json(const Json& in, Job& job) { job = job_of(in.get<TrialRecord>()); }

// Running and Result come with every batch, and reading them is most of the supervisor's work. So they are flat arrays.
template <class Batch>
concept OfEveryBatch =
    std::same_as<std::remove_const_t<Batch>, Running> || std::same_as<std::remove_const_t<Batch>, Result>;

template <OfEveryBatch Batch>
auto fields_of(Batch& batch) {
  auto& [kernel, form, variant, seed, extent, launch, fresh, instruction] = batch.trial;
  auto& [grid, block, blocks_per_sm, rotation, algorithm, stress, shuffled_threads, poison_shared] = launch;
  const auto trial = std::tie(kernel, form, variant, seed, extent, fresh, instruction, grid, block, blocks_per_sm,
                              rotation, algorithm, stress, shuffled_threads, poison_shared);
  if constexpr (std::same_as<std::remove_const_t<Batch>, Running>) {
    auto& [record, phase, expected_seconds] = batch;
    return std::tuple_cat(trial, std::tie(phase, expected_seconds));
  } else {
    auto& [record, tally, planted, seconds, throughput, covers, sms, evidence, mismatch, operations, walked] = batch;
    return std::tuple_cat(trial, std::tie(tally.trials, tally.failures, planted, seconds, throughput, covers, sms,
                                          evidence, mismatch, operations.total, operations.per_sm, walked));
  }
}

template <OfEveryBatch Batch>
void to_json(Json& out, const Batch& batch) {
  out = Json::array();
  boost::mp11::tuple_for_each(fields_of(batch), [&](const auto& field) { out.emplace_back(field); });
}

template <OfEveryBatch Batch>
void from_json(const Json& in, Batch& batch) {
  size_t index = 0;
  boost::mp11::tuple_for_each(fields_of(batch), [&](auto& field) { in.at(index++).get_to(field); });
}

GPUSOAK_JSON_FIELDS(SweepOrder, subject, trials)
GPUSOAK_JSON_FIELDS(ReplayOrder, trial, whole_batch, trials)
GPUSOAK_JSON_FIELDS(SelftestOrder, checks, link_checks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cell, job, tally)
GPUSOAK_JSON_FIELDS(Dependence, code, text)
GPUSOAK_JSON_FIELDS(OneBlockCost, launch, slowdown)
GPUSOAK_JSON_FIELDS(Sweep, cells, needs, smallest_failing, without_poison, one_block_costs)
GPUSOAK_JSON_FIELDS(Replay, trial, tally, mismatch, diagnosis)
GPUSOAK_JSON_FIELDS(Score, planted, caught, trials)
GPUSOAK_JSON_FIELDS(Selftest, scores, lacking)

GPUSOAK_JSON_FIELDS(Fault, kind, rate, sm)
GPUSOAK_JSON_FIELDS(Pair, from, to)
GPUSOAK_JSON_FIELDS(SimulatedPort, speed, peer_access, peer_error)
GPUSOAK_JSON_FIELDS(LinkInjection, check, pair, fault)
GPUSOAK_JSON_FIELDS(LinkOrder, uuids, checks, loopback, hot, simulated_ports, injections)
GPUSOAK_JSON_FIELDS(Connection, pair, access, error)
GPUSOAK_JSON_FIELDS(Topology, pairs)
GPUSOAK_JSON_FIELDS(Underway, pairs)
GPUSOAK_JSON_FIELDS(PairResult, pair, tally, planted, bytes_per_second, wrong_word)
GPUSOAK_JSON_FIELDS(Crossed, check, seed, seconds, pairs)

GPUSOAK_JSON_FIELDS(CapsuleTask, subject, file)
GPUSOAK_JSON_FIELDS(CapsuleSoak, tasks, seconds)
GPUSOAK_JSON_FIELDS(CapsuleSweepOrder, task, trials, qualifies, sanitizer)
GPUSOAK_JSON_FIELDS(CapsuleReplayOrder, task, launch, trials)
GPUSOAK_JSON_FIELDS(CapsuleSkipped, subject, kind, text)
GPUSOAK_JSON_FIELDS(BufferDifference, buffer, wrong_words, first_byte, last_byte, expected, actual, example_byte)
GPUSOAK_JSON_FIELDS(CapsuleRow, disturbance, blocks_per_sm, tally, results, differences, only_rounding)
GPUSOAK_JSON_FIELDS(CapsuleSweep, rows, replaces_recording, has_atomics, instructions, is_narrowed, without_delays,
                    crash)

GPUSOAK_JSON_FIELDS(MemoryRequest, bytes, share)
GPUSOAK_JSON_FIELDS(Card, simulated, architecture, sm_count, workspace_bytes, workspace_asked)
GPUSOAK_JSON_FIELDS(Injection, fault, kernel, instruction)
GPUSOAK_JSON_FIELDS(Fatal, text, cause, refusal)
GPUSOAK_JSON_FIELDS(Assignment, uuid, simulated, start_failure, subjects, plan_seed, data_seed, fresh_seed, cache_dir,
                    memory, burn_in_seconds, duty, allow_faults, injections, hang_seconds, mps, experiment, links,
                    simulated_speed, cublaslt, capsules, walked)
GPUSOAK_JSON_FIELDS(Rest, resting)
GPUSOAK_JSON_FIELDS(Question, suspicion, trial, tile, fingerprint, trials)
GPUSOAK_JSON_FIELDS(Recheck, trial)
GPUSOAK_JSON_FIELDS(Ready, card, lacking, libraries, one_shot)
GPUSOAK_JSON_FIELDS(Flagged, trial)
GPUSOAK_JSON_FIELDS(Doubted, trial)
GPUSOAK_JSON_FIELDS(Dismissal, resolution, text, outvoted_sms)
GPUSOAK_JSON_FIELDS(Opinion, suspicion, answer)
GPUSOAK_JSON_FIELDS(Note, kind, text, kernel)

GPUSOAK_JSON_FIELDS(Watch, simulate, scenario, ignored)
GPUSOAK_JSON_FIELDS(Obstacle, cause, text)
GPUSOAK_JSON_FIELDS(FoundGpu, identity, obstacle, nameless, lost, exclusive, start_failure, simulated)
GPUSOAK_JSON_FIELDS(Inventory, driver, problem, gpus)
GPUSOAK_JSON_FIELDS(Observation, telemetry, xids, lost, error, reports_xids)
GPUSOAK_JSON_FIELDS(Survey, gpus)
GPUSOAK_JSON_FIELDS(ProcessCount, count, error)
GPUSOAK_JSON_FIELDS(Census, gpus)

std::string encode(const Message& message) { return json_text(message); }

Message decode(std::string_view line) { return Json::parse(line).get<Message>(); }

}  // namespace gpusoak
