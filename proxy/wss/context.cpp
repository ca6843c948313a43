#include "proxy/wss/context.h"

#include "base/base64.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/names.h"

namespace rmproxy::wss {
namespace {

constexpr std::size_t own_fields = 6;
constexpr std::size_t fields_of_a_key = 3;
constexpr std::size_t max_earlier_keys = 5;

std::string text_of(Instant time) { return std::to_string(time.time_since_epoch().count()); }

Instant instant_in(std::string_view text) {
  return Instant(Duration(parse_integer<Duration::rep>(text).value_or(0)));
}

}  // namespace

std::string to_text(const Context& context) {
  std::string text;
  const auto add = [&](const auto&... fields) { (append(text, to_base64(fields), ";"), ...); };
  add(context.identifier, context.token, context.token_id, text_of(context.renew_at),
      context.caller, context.certificate);
  for (const ContextKey& key : context.keys) add(key.instance, key.bytes, text_of(key.expires_at));
  return text;
}

std::optional<Context> context_in(std::string_view text) {
  std::vector<std::string> fields;
  for_each_piece(text, ';', [&](auto field) { fields.push_back(from_base64(field).value_or("")); });
  if (fields.size() < own_fields) return std::nullopt;
  Context context{fields[0], {}, fields[1], fields[2], instant_in(fields[3]), fields[4], fields[5]};
  for (std::size_t at = own_fields; at + fields_of_a_key <= fields.size(); at += fields_of_a_key) {
    context.keys.push_back({fields[at], fields[at + 1], instant_in(fields[at + 2])});
  }
  return context;
}

std::vector<ContextKey> earlier_keys(const Context& context) {
  std::vector<ContextKey> keys = context.keys;
  if (keys.size() > max_earlier_keys) keys.erase(keys.end() - 2);
  return keys;
}

// Metro goes by the Instance here even if the token in the message has one.
std::string reference_to(std::string_view target, std::string_view instance,
                         policy::Generation generation) {
  const std::string_view ns = uri::conversation(generation);
  return fmt::format(
      R"(<o:SecurityTokenReference xmlns:o="{}"><o:Reference URI="{}" ValueType="{}/sct"{}/>)"
      "</o:SecurityTokenReference>",
      uri::wsse, soap::escaped(target), ns,
      instance.empty()
          ? ""
          : fmt::format(R"( xmlns:c="{}" c:Instance="{}")", ns, soap::escaped(instance)));
}

std::string reference_within(const Context& context, std::string_view instance,
                             policy::Generation generation) {
  return reference_to(context.token_id.empty() ? context.identifier : '#' + context.token_id,
                      instance, generation);
}

}  // namespace rmproxy::wss
