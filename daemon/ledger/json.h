// JSON for the values that are stored, exported and sent. Fields that are missing get their defaults.
#pragma once

#include <nlohmann/json.hpp>

#include "daemon/ledger/ledger.h"

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

template <class Enum>
struct nlohmann::adl_serializer<Enum, std::enable_if_t<boost::describe::has_describe_enumerators<Enum>::value>> {
  static void to_json(json& out, Enum value) { out = gpusoak::name_of(value); }
  static void from_json(const json& in, Enum& value) {
    const std::optional<Enum> known = gpusoak::named<Enum>(in.get<std::string>());
    if (!known) throw json::other_error::create(501, "unknown name " + in.dump(), &in);
    value = *known;
  }
};

#define GPUSOAK_JSON_FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace gpusoak {

using Json = nlohmann::json;

/// Invalid UTF-8 from outside is replaced, not thrown at.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// For text that another program may have written. Throws a Json::exception before it builds anything, if the text is
/// nested so deeply or has so many values that it could exhaust the stack or the memory.
Json parse_within_limits(std::string_view text);

template <class Variant>
Variant alternative_from_json(size_t index, const Json& body) {
  constexpr size_t kCount = std::variant_size_v<Variant>;
  if (index >= kCount) throw Json::other_error::create(501, "unknown kind of record", &body);
  return boost::mp11::mp_with_index<kCount>(
      index, [&](auto kind) { return Variant(body.get<std::variant_alternative_t<kind, Variant>>()); });
}

/// A name that this release doesn't know is left out.
void from_json(const Json& in, Telemetry& telemetry);
void to_json(Json& out, const Telemetry& telemetry);
void from_json(const Json& in, Evidence& evidence);
void to_json(Json& out, const Evidence& evidence);
void from_json(const Json& in, Total& total);
void to_json(Json& out, const Total& total);
void from_json(const Json& in, LedgerEntry& entry);
void to_json(Json& out, const LedgerEntry& entry);

NLOHMANN_JSON_SERIALIZE_ENUM(
    Stress, {{Stress::none, "none"}, {Stress::scratch, "scratch"}, {Stress::heat, "heat"}, {Stress::walk, "walk"}})
GPUSOAK_JSON_FIELDS(Tally, trials, failures)
GPUSOAK_JSON_FIELDS(WalkPosition, step, counted_from)
GPUSOAK_JSON_FIELDS(SubjectName, kernel, bug)
GPUSOAK_JSON_FIELDS(GpuIdentity, index, uuid, model, serial, pci, architecture, vbios, part_number)
GPUSOAK_JSON_FIELDS(Launch, grid, block, blocks_per_sm, rotation, algorithm, stress, shuffled_threads, poison_shared)
GPUSOAK_JSON_FIELDS(TrialRecord, kernel, form, variant, seed, extent, launch, fresh, instruction)
GPUSOAK_JSON_FIELDS(WrongWord, offset, expected, actual, xor_mask)
GPUSOAK_JSON_FIELDS(Mismatch, trial, slot, tile, wrong_word_count, wrong_words, flipped_bits, unwritten, fingerprint,
                    explanation, repeats, like_rounding, lane, operands)
GPUSOAK_JSON_FIELDS(Diagnosis, follows, suspect_sms, reruns, text)
GPUSOAK_JSON_FIELDS(SecondOpinions, asked, answered, same_wrong_bits)
GPUSOAK_JSON_FIELDS(Versions, gpusoak, build, cuda, driver, library)
GPUSOAK_JSON_FIELDS(Incident, kernel, form, variant, seed, extent, launch, fresh, instruction, id, kind, time, text,
                    host, card, versions, simulated, injected, cleared, sms, lane, operands, batch, mismatch, diagnosis,
                    second_opinions, telemetry)
GPUSOAK_JSON_FIELDS(Handover, id, entries, incidents)

}  // namespace gpusoak
