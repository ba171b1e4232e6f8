// The fields of the values that are stored and exported. Their names are a released format.
#pragma once

#include "daemon/ledger/codec.h"
#include "daemon/ledger/ledger.h"

namespace gpusoak {

/// Invalid UTF-8 from outside is replaced, not thrown at.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// For text that another program may have written. Throws a Json::exception if the text is nested so deeply, or has so
/// many values, that it could exhaust the stack or the memory.
Json parse_within_limits(std::string_view text);

/// What is wrong with a document, without the library's own codes.
std::string problem_text(const Json::exception& error);

/// A name that this release doesn't know is left out.
void from_json(const Json& in, Telemetry& telemetry);
void to_json(Json& out, const Telemetry& telemetry);
void from_json(const Json& in, SubjectName& subject);
void to_json(Json& out, const SubjectName& subject);
void from_json(const Json& in, Evidence& evidence);
void to_json(Json& out, const Evidence& evidence);
void from_json(const Json& in, LedgerEntry& entry);
void to_json(Json& out, const LedgerEntry& entry);

NLOHMANN_JSON_SERIALIZE_ENUM(
    Stress, {{Stress::none, "none"}, {Stress::scratch, "scratch"}, {Stress::heat, "heat"}, {Stress::walk, "walk"}})
BOOST_DESCRIBE_STRUCT(Tally, (), (trials, failures))
BOOST_DESCRIBE_STRUCT(WalkPosition, (), (step, counted_from))
BOOST_DESCRIBE_STRUCT(GpuIdentity, (), (index, uuid, model, serial, pci, architecture, vbios, part_number))
BOOST_DESCRIBE_STRUCT(Launch, (),
                      (grid, block, blocks_per_sm, rotation, algorithm, stress, shuffled_threads, poison_shared))
BOOST_DESCRIBE_STRUCT(TrialRecord, (), (kernel, form, variant, seed, extent, launch, fresh, instruction))
BOOST_DESCRIBE_STRUCT(PlacedTally, (), (closed, tally, failing_batches, refusals))
BOOST_DESCRIBE_STRUCT(SmSearch, (), (trial, sm_count, placements))
BOOST_DESCRIBE_STRUCT(WrongWord, (), (offset, expected, actual, xor_mask))
BOOST_DESCRIBE_STRUCT(Mismatch, (),
                      (trial, slot, tile, wrong_word_count, wrong_words, flipped_bits, unwritten, fingerprint,
                       explanation, repeats, like_rounding, lane, operands, node))
BOOST_DESCRIBE_STRUCT(Diagnosis, (), (follows, suspect_sms, reruns, text))
BOOST_DESCRIBE_STRUCT(SecondOpinions, (), (asked, answered, same_wrong_bits))
BOOST_DESCRIBE_STRUCT(Versions, (), (gpusoak, build, cuda, driver, library))
BOOST_DESCRIBE_STRUCT(Incident, (TrialRecord),
                      (id, kind, time, text, host, card, versions, simulated, injected, cleared, sms, lane, operands,
                       batch, mismatch, diagnosis, second_opinions, telemetry))
BOOST_DESCRIBE_STRUCT(FreshOperations, (), (total, per_sm))
BOOST_DESCRIBE_STRUCT(Onset, (), (marks, clean_trials, failed_at))
BOOST_DESCRIBE_STRUCT(Total, (), (tally, incidents, covered_at, covered_by, tested_at, fresh, evidence, walked, onset))

}  // namespace gpusoak
