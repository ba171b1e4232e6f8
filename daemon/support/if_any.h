// Two marks for a struct's fields, which say how its JSON treats them.
#pragma once

#include <optional>

namespace gpusoak {

/// Left out while it is empty, where a plain optional is null.
template <class Value>
struct IfAny : std::optional<Value> {
  using std::optional<Value>::operator=;

  /// An empty list or map, for example.
  const Value& or_default() const {
    static const Value nothing{};
    return this->has_value() ? **this : nothing;
  }
};

/// Never written or read.
template <class Value>
struct Unlisted {
  Value value = {};
};

}  // namespace gpusoak
