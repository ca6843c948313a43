#include "proxy/admin/audit.h"

#include <fmt/core.h>

#include <boost/algorithm/hex.hpp>

#include "base/digests.h"
#include "proxy/admin/json.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/names.h"
#include "proxy/security/credentials.h"
#include "store/audit/search.h"

namespace rmproxy::admin {
namespace {

using store::audit::Entry;
using store::audit::Event;
using store::audit::Field;

constexpr std::size_t trace_id_offset = 3;
constexpr std::size_t trace_id_size = 32;

// Empty unless it is a SHA-256 in hex.
std::string digest_spelt_by(const std::string& hex) {
  const bool fits = hex.size() == 2 * Sha256().size() &&
                    hex.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  return fits ? boost::algorithm::unhex(hex) : std::string();
}

std::string message_id_in(const Entry& entry) {
  const std::string_view secret = entry.text(Field::message_secret);
  if (secret.empty()) return {};
  return core::message_id_of(entry.number<store::DeliveryId>(Field::message), secret);
}

// All that one value may stand for.
class Wanted {
 public:
  Wanted(std::string value, const Aliases& aliases)
      : value_(std::move(value)),
        endpoint_(aliases.stored(value_)),
        digest_(digest_spelt_by(value_)),
        id_{parse_integer<std::int64_t>(value_).value_or(0)},
        sent_as_(core::id_in_message_id(value_)) {}

  store::audit::Sieve sieve() const {
    store::audit::Sieve sieve{.clues = {value_}};
    if (endpoint_ != value_) sieve.clues.push_back(endpoint_);
    if (!digest_.empty()) sieve.clues.push_back(digest_);
    if (id_ != store::DeliveryId{}) sieve.messages.insert(id_);
    if (sent_as_) sieve.messages.insert(*sent_as_);
    return sieve;
  }

  // The name of the member that has it.
  std::string_view operator()(const Entry& entry) const {
    for (const Entry::Value& each : entry.values) {
      if (const std::string_view name = match(each.field, each.text); !name.empty()) return name;
    }
    const auto message = entry.number<store::DeliveryId>(Field::message);
    if (message == sent_as_ && message_id_in(entry) == value_) return "message_id";
    return message == id_ && id_ != store::DeliveryId{} ? "message" : "";
  }

 private:
  // Only a property matches by a part, as any number is part of some UUID.
  std::string_view match(Field field, std::string_view text) const {
    const auto given = [](bool matches, std::string_view name) { return matches ? name : ""; };
    switch (field) {
      case Field::property:
        return given(text == value_ || text.find(value_, text.find('=') + 1) != std::string::npos,
                     "properties");
      case Field::traceparent:
        return given(text == value_ || (text.size() > trace_id_offset &&
                                        text.substr(trace_id_offset, trace_id_size) == value_),
                     "traceparent");
      case Field::key:
        return given(text == value_, "key");
      case Field::caller_message_id:
        return given(text == value_, "caller_message_id");
      case Field::sequence:
        return given(text == value_, "sequence");
      case Field::caller:
        return given(text == value_, "caller");
      case Field::operator_name:
        return given(text == value_, "operator");
      case Field::endpoint:
        return given(text == endpoint_, "endpoint");
      case Field::body_digest:
        return given(text == digest_, "sha256");
      case Field::attachment_digest:
        return given(text == digest_, "attachments_sha256");
      default:
        return {};
    }
  }

  std::string value_;
  std::string endpoint_;
  std::string digest_;
  store::DeliveryId id_;
  std::optional<store::DeliveryId> sent_as_;
};

// A trail may have been written by a later version.
template <typename Names>
std::string_view name_among(const Names& names, const Entry& entry, Field field) {
  const auto number = entry.number<std::size_t>(field);
  return number < names.size() ? names[number] : "unknown";
}

void add_content(boost::json::object& json, const Entry& entry) {
  json["sha256"] = text_or_null(to_hex(entry.text(Field::body_digest)));
  boost::json::array& attachments = json["attachments_sha256"].emplace_array();
  for (const std::string_view digest : entry.texts(Field::attachment_digest)) {
    attachments.emplace_back(to_hex(digest));
  }
  json["caller_message_id"] = text_or_null(entry.text(Field::caller_message_id));
  json["sequence"] = text_or_null(entry.text(Field::sequence));
  json["number"] = nullptr;
  if (const auto number = entry.number(Field::number)) json["number"] = number;
}

void add_acceptance(boost::json::object& json, const Entry& entry) {
  json["event"] = "accepted";
  for (const auto& [name, field] : {std::pair("caller", Field::caller),
                                    {"address", Field::address},
                                    {"key", Field::key},
                                    {"action", Field::action},
                                    {"traceparent", Field::traceparent}}) {
    json[name] = text_or_null(entry.text(field));
  }
  boost::json::object& properties = json["properties"].emplace_object();
  for (const std::string_view property : entry.texts(Field::property)) {
    const std::size_t equals = property.find('=');
    properties[property.substr(0, equals)] = property.substr(equals + 1);
  }
  json["size"] = entry.number(Field::size);
  json["resent_from"] = id_or_null(entry.number(Field::resent_from));
  add_content(json, entry);
}

void add_outcome(boost::json::object& json, const Entry& entry) {
  json["event"] = name_among(core::state_names, entry, Field::state);
  json["message_id"] = text_or_null(message_id_in(entry));
  json["url"] = text_or_null(entry.text(Field::url));
  json["status"] = nullptr;
  if (const auto status = entry.number(Field::status)) json["status"] = status;
  json["cause"] = text_or_null(entry.text(Field::cause));
  json["attempts"] = entry.number(Field::attempts);
  json["redeliveries"] = entry.number(Field::redeliveries);
  add_content(json, entry);
}

boost::json::object finding_json(const store::audit::Finding& finding, const Aliases& aliases) {
  const Entry& entry = finding.entry;
  boost::json::object json{
      {"id", fmt::format("{}.{}", core::to_string(finding.block->id), finding.index)},
      {"at", security::format_date_time(entry.time())},
      {"event", "action"},
      {"matched", text_or_null(finding.matched)},
      {"endpoint", text_or_null(aliases.shown(entry.text(Field::endpoint)))},
      {"message", id_or_null(entry.number(Field::message))},
      {"copy_of", id_or_null(entry.number(Field::original))},
      {"kind", nullptr}};
  if (!json["message"].is_null()) json["kind"] = name_among(kind_names, entry, Field::kind);
  if (entry.event() == Event::accepted) {
    add_acceptance(json, entry);
  } else if (entry.event() == Event::outcome) {
    add_outcome(json, entry);
  } else {
    json["operator"] = text_or_null(entry.text(Field::operator_name));
    json["text"] = entry.text(Field::deed);
  }
  return json;
}

}  // namespace

boost::json::object search_audit(store::audit::Archive& archive, const AuditQuestion& question,
                                 const Aliases& aliases) {
  store::audit::Search search{.before = question.after, .limit = question.limit};
  if (!question.value.empty()) {
    const Wanted wanted(question.value, aliases);
    search.sieve = wanted.sieve();
    search.match = wanted;
  }
  const store::audit::Findings findings = store::audit::search(archive, search);
  boost::json::object page{{"entries", nullptr},
                           {"next", id_or_null(findings.next.value_or(store::audit::Position{}))},
                           {"damaged", findings.damaged}};
  boost::json::array& entries = page["entries"].emplace_array();
  for (const auto& finding : findings.found) entries.push_back(finding_json(finding, aliases));
  return page;
}

}  // namespace rmproxy::admin
