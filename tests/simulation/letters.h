// The simulation's application messages. Each carries its own number, wherever it goes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/text.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/runtime/passed_headers.h"

namespace rmproxy::simulation {

inline constexpr std::string_view letter_namespace = "urn:letters";
inline constexpr std::string_view tell = "Tell";  // One-way.
inline constexpr std::string_view ask = "Ask";
inline constexpr std::string_view answer_to_ask = "AskResponse";

inline std::string action_of(std::string_view operation) {
  return std::string(letter_namespace) + ':' + std::string(operation);
}

// Spelt as no serialiser would, to show that the bytes pass unchanged.
inline std::string body_of(std::string_view operation, int letter) {
  const std::string name = "m:" + std::string(operation);
  return '<' + name + "  xmlns:m='" + std::string(letter_namespace) + "'>&#65; ~" +
         std::to_string(letter) + "~</" + name + " >";
}

inline core::Outgoing letter_message(const rm::Dialect& dialect, std::string_view operation,
                                     int letter) {
  return core::stored_message(
      dialect,
      std::make_shared<const store::Message>(core::message_of(
          soap::make_payload(dialect.soap, body_of(operation, letter)), action_of(operation))));
}

// 0 if there is none.
inline int letter_in(std::string_view text) {
  const std::size_t start = text.find('~');
  if (start == std::string_view::npos) return 0;
  text.remove_prefix(start + 1);
  return parse_integer<int>(text.substr(0, text.find('~'))).value_or(0);
}

inline int letter_in(const soap::Message& message) {
  return letter_in(message.payload.tail.view());
}

inline bool is_flagged(const http::Headers& headers) {
  return !http::find(headers, core::redelivery_header).empty();
}

}  // namespace rmproxy::simulation
