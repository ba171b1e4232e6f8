// JSON for any struct that BOOST_DESCRIBE_STRUCT has described: an object with its fields by name. Fields that are
// missing get their defaults, so a later release may add some.
#pragma once

#include <boost/describe/bases.hpp>
#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <nlohmann/json.hpp>
#include <variant>

#include "daemon/support/if_any.h"
#include "daemon/support/names.h"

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

namespace gpusoak {

using Json = nlohmann::json;

template <class Record>
concept Described = boost::describe::has_describe_members<Record>::value;

template <Described Record>
using FieldsOf =
    boost::describe::describe_members<Record, boost::describe::mod_public | boost::describe::mod_inherited>;

template <size_t kPlace>
struct AnyField {
  template <class Field>
  operator Field() const;  // NOLINT(google-explicit-constructor)
};

template <class Record, size_t... kPlaces>
constexpr bool takes_initializers(std::index_sequence<kPlaces...> /*count*/) {
  return requires { Record{AnyField<kPlaces>()...}; };
}

/// A field that the description forgot would silently get its default.
template <Described Record>
constexpr bool is_described_whole() {
  using namespace boost::describe;
  constexpr size_t kParts = boost::mp11::mp_size<describe_members<Record, mod_public>>::value +
                            boost::mp11::mp_size<describe_bases<Record, mod_public>>::value;
  return takes_initializers<Record>(std::make_index_sequence<kParts>()) &&
         !takes_initializers<Record>(std::make_index_sequence<kParts + 1>());
}

template <class Value>
void write_field(Json& object, const char* name, const Value& value) {
  object[name] = value;
}

template <class Value>
void write_field(Json& object, const char* name, const IfAny<Value>& value) {
  if (value) object[name] = *value;
}

template <class Value>
void write_field(Json& /*object*/, const char* /*name*/, const Unlisted<Value>& /*value*/) {}

template <class Value>
void read_field(const Json& in, Value& value) {
  in.get_to(value);
}

template <class Value>
void read_field(const Json& in, IfAny<Value>& value) {
  in.get_to(value.emplace());
}

template <class Value>
void read_field(const Json& /*in*/, Unlisted<Value>& /*value*/) {}

template <Described Record>
void to_json(Json& out, const Record& record) {
  static_assert(is_described_whole<Record>());
  out = Json::object();
  boost::mp11::mp_for_each<FieldsOf<Record>>([&](auto field) { write_field(out, field.name, record.*field.pointer); });
}

template <Described Record>
void from_json(const Json& in, Record& record) {
  const auto& given = in.get_ref<const Json::object_t&>();
  record = {};
  boost::mp11::mp_for_each<FieldsOf<Record>>([&](auto field) {
    if (const auto found = given.find(field.name); found != given.end())
      read_field(found->second, record.*field.pointer);
  });
}

template <class Variant>
Variant alternative_from_json(size_t index, const Json& body) {
  constexpr size_t kCount = std::variant_size_v<Variant>;
  if (index >= kCount) throw Json::other_error::create(501, "unknown kind of record", &body);
  return boost::mp11::mp_with_index<kCount>(
      index, [&](auto kind) { return Variant(body.get<std::variant_alternative_t<kind, Variant>>()); });
}

}  // namespace gpusoak
