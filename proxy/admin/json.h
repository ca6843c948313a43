// The API's JSON. Ids are strings, times are ISO 8601 in UTC, and what is unknown is null.
//
// Promise: it holds no tickets, and no credentials unless a message is asked for exactly.
#pragma once

#include <array>
#include <boost/json/object.hpp>
#include <string_view>

#include "base/http.h"
#include "proxy/admin/disclosure.h"
#include "proxy/admin/jobs.h"
#include "proxy/admin/reloaded.h"
#include "proxy/admin/status.h"
#include "proxy/admin/trends.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/views.h"

namespace rmproxy::admin {

// By the numbers of core's enumerators.
inline constexpr std::array<std::string_view, 3> message_actions = {"retry", "discard", "restore"};
inline constexpr std::array<std::string_view, 5> endpoint_actions = {"pause", "resume", "retry",
                                                                     "trace", "untrace"};
inline constexpr std::array<std::string_view, 3> sequence_actions = {"retry", "close", "terminate"};
inline constexpr std::array<std::string_view, 3> kind_names = {"one-way", "request", "reply"};

inline boost::json::value text_or_null(std::string_view text) {
  return text.empty() ? boost::json::value() : boost::json::value(text);
}

template <typename Id>
boost::json::value id_or_null(Id id) {
  return text_or_null(id == Id{} ? std::string() : core::to_string(id));
}

boost::json::object to_json(const Status& status, const Trends& trends);
boost::json::object to_json(const core::ShownSetting& setting);
boost::json::object to_json(const core::SequenceView& sequence);
boost::json::object to_json(const store::CauseCount& group);
boost::json::object to_json(const Period& period);
boost::json::object to_json(const core::RoutingView& routing);
boost::json::object to_json(const Job& job);
boost::json::object to_json(const Reloaded& reloaded);
boost::json::object to_json(const store::Delivery& delivery, Instant now);

// With its story, its headers and its envelope. Slow for a large one.
boost::json::object to_json(const core::MessageView& message, Instant now,
                            const Disclosure& disclosure);

template <typename Items>
boost::json::array to_json_array(const Items& items) {
  boost::json::array array;
  for (const auto& item : items) array.push_back(to_json(item));
  return array;
}

// Partners' text need not be UTF-8, as JSON must be. A response is always mended.
void mend_text(boost::json::value& value);
http::Response json_response(int status, boost::json::value body);
http::Response error_response(int status, std::string_view cause);

}  // namespace rmproxy::admin
