// The names of enumerators, for enums that BOOST_DEFINE_ENUM_CLASS has made. Reports, metrics and the state spell them
// exactly as the code does, so renaming one breaks a released interface.
#pragma once

#include <boost/describe/enum.hpp>
#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpusoak {

template <class Enum>
const char* name_of(Enum value) {
  return boost::describe::enum_to_string(value, "");
}

template <class Enum>
std::optional<Enum> named(const std::string& name) {
  Enum value{};
  return boost::describe::enum_from_string(name.c_str(), value) ? std::optional(value) : std::nullopt;
}

template <class Enum>
std::vector<Enum> every() {
  std::vector<Enum> values;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>(
      [&](auto each) { values.push_back(each.value); });
  return values;
}

template <class Enum>
std::vector<std::string> names_of() {
  std::vector<std::string> names;
  for (const Enum value : every<Enum>()) names.emplace_back(name_of(value));
  return names;
}

}  // namespace gpusoak
