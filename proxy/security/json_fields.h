// Reads other people's JSON, in which anything may be missing or of another type.
#pragma once

#include <boost/json/parse.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace rmproxy::security {

// Empty unless `text` is an object.
inline boost::json::object object_in(std::string_view text) {
  boost::json::error_code unreadable;
  boost::json::value value = boost::json::parse(text, unreadable);
  return value.is_object() ? std::move(value.get_object()) : boost::json::object();
}

inline std::string text_at(const boost::json::object& object, std::string_view key) {
  const boost::json::value* value = object.if_contains(key);
  return value != nullptr && value->is_string() ? std::string(value->get_string().subview()) : "";
}

inline std::optional<double> number_at(const boost::json::object& object, std::string_view key) {
  const boost::json::value* value = object.if_contains(key);
  if (value == nullptr || !value->is_number()) return std::nullopt;
  return value->to_number<double>();
}

}  // namespace rmproxy::security
