#include "messages.h"

#include <fmt/format.h>

#include <charconv>
#include <stdexcept>

namespace bench {
namespace {

using std::string_view;

constexpr string_view rm = "http://docs.oasis-open.org/ws-rx/wsrm/200702";
constexpr string_view anonymous =
    "<a:Address>http://www.w3.org/2005/08/addressing/anonymous</a:Address>";
constexpr string_view sequence_prefix = "urn:bench:sequence:";
constexpr string_view marker_prefix = "order#";

// Everything but the padding lies this near to a message's start.
string_view front(string_view message) { return message.substr(0, 4096); }

string_view after(string_view text, string_view key) {
  const auto at = text.find(key);
  return at == string_view::npos ? string_view() : text.substr(at + key.size());
}

// The text of the first element whose start tag holds `name`.
string_view content(string_view xml, string_view name) {
  const string_view rest = after(after(xml, name), ">");
  return rest.substr(0, rest.find('<'));
}

std::uint64_t number_at(string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Envelope envelope(string_view headers, string_view body) {
  return {.head = fmt::format(R"(<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" )"
                              R"(xmlns:a="http://www.w3.org/2005/08/addressing" xmlns:r="{}">)"
                              "<s:Header>{}</s:Header><s:Body>{}",
                              rm, headers, body),
          .tail = "</s:Body></s:Envelope>"};
}

Envelope order(string_view headers, string_view operation, string_view marker,
               string_view padding) {
  Envelope result = envelope(
      headers, fmt::format(R"(<{} xmlns="urn:example:orders"><text>{}/)", operation, marker));
  result.padding = padding;
  result.tail = fmt::format("</text></{}>{}", operation, result.tail);
  return result;
}

std::string sequence_header(string_view sequence, std::uint64_t number) {
  return fmt::format(R"(<r:Sequence s:mustUnderstand="1"><r:Identifier>{}</r:Identifier>)"
                     "<r:MessageNumber>{}</r:MessageNumber></r:Sequence>",
                     sequence, number);
}

std::string range(std::uint64_t lower, std::uint64_t upper) {
  return fmt::format(R"(<r:AcknowledgementRange Lower="{}" Upper="{}"/>)", lower, upper);
}

std::string ack_header(string_view sequence, string_view ranges) {
  return fmt::format(
      "<r:SequenceAcknowledgement><r:Identifier>{}</r:Identifier>{}</r:SequenceAcknowledgement>",
      sequence, ranges);
}

std::string reply_headers(string_view action, string_view request) {
  const string_view id = content(request, "MessageID");
  if (id.empty()) return {};
  return fmt::format("<a:Action>{}</a:Action><a:RelatesTo>{}</a:RelatesTo>", action, id);
}

std::string offered_by(std::size_t caller) { return fmt::format("urn:bench:offer:{}", caller); }

}  // namespace

bool Arrivals::add(std::uint64_t number) {
  if (number <= gapless_) return false;
  if (number > gapless_ + 1) return early_.insert(number).second;
  for (++gapless_; early_.erase(gapless_ + 1);) ++gapless_;
  return true;
}

std::string Arrivals::ranges() const {
  std::string xml = gapless_ ? range(1, gapless_) : "";
  for (auto next = early_.begin(); next != early_.end();) {
    const std::uint64_t lower = *next;
    std::uint64_t upper = lower;
    while (++next != early_.end() && *next == upper + 1) ++upper;
    xml += range(lower, upper);
  }
  return xml.empty() ? "<r:None/>" : xml;
}

Caller::Caller(const Workload& workload, std::size_t index)
    : workload_(workload), index_(index), padding_(workload.size, 'x') {}

std::string Caller::marker() const {
  return fmt::format("{}{}-{}", marker_prefix, index_, number_);
}

std::string Caller::addressing(string_view action, std::uint64_t serial) const {
  return fmt::format(
      "<a:Action>{}</a:Action><a:To>{}</a:To>"
      "<a:MessageID>urn:uuid:{:08x}-0000-4000-8000-{:012x}</a:MessageID>",
      action, workload_.url, index_, serial);
}

Envelope Caller::create_sequence() const {
  std::string offer;
  if (workload_.echo) {
    offer =
        fmt::format("<r:Offer><r:Identifier>{}</r:Identifier><r:Endpoint>{}</r:Endpoint></r:Offer>",
                    offered_by(index_), anonymous);
  }
  return envelope(addressing(fmt::format("{}/CreateSequence", rm), 0),
                  fmt::format("<r:CreateSequence><r:AcksTo>{}</r:AcksTo>{}</r:CreateSequence>",
                              anonymous, offer));
}

void Caller::on_created(string_view response) {
  sequence_ = content(after(response, "CreateSequenceResponse"), "Identifier");
  if (sequence_.empty()) throw std::runtime_error(fmt::format("no sequence in {}", response));
}

Envelope Caller::message() const {
  const string_view operation = workload_.echo ? "Echo" : "Submit";
  std::string headers;
  if (workload_.reliable) {
    headers = sequence_header(sequence_, number_) +
              addressing(fmt::format("urn:example:orders/{}", operation), number_);
    if (last_reply_) headers += ack_header(offered_by(index_), range(1, last_reply_));
  }
  return order(headers, operation, marker(), padding_);
}

bool Caller::on_response(unsigned status, string_view response) {
  if (status == 503) return false;
  if (status >= 300) throw std::runtime_error(fmt::format("HTTP {}: {}", status, front(response)));
  if (workload_.echo) {
    if (after(front(response), marker() + "/").empty()) return false;
    last_reply_ = number_at(content(front(response), "MessageNumber"));
  } else if (workload_.reliable && number_at(after(response, R"(Upper=")")) != number_) {
    return false;
  }
  ++number_;
  return true;
}

Envelope Sink::create_sequence(string_view request) {
  const string_view offered = content(after(request, "Offer"), "Identifier");
  std::string body =
      fmt::format("<r:Identifier>{}{}</r:Identifier>", sequence_prefix, sequences_.size());
  if (!offered.empty()) {
    body += fmt::format("<r:Accept><r:AcksTo><a:Address>{}</a:Address></r:AcksTo></r:Accept>",
                        content(request, ":To"));
  }
  sequences_.push_back({.offered = std::string(offered)});
  return envelope(reply_headers(fmt::format("{}/CreateSequenceResponse", rm), request),
                  fmt::format("<r:CreateSequenceResponse>{}</r:CreateSequenceResponse>", body));
}

// Counts the order in `request`, if there is one, and returns its marker.
string_view Sink::take(string_view request) {
  const auto start = front(request).find(marker_prefix);
  if (start == string_view::npos) return {};
  const string_view text = request.substr(start);
  const string_view marker = text.substr(0, text.find('/'));
  if (text.find('<') != marker.size() + 1 + padding_.size()) {
    throw std::runtime_error(fmt::format("{} arrived with another size", marker));
  }
  Arrivals& arrivals = by_caller_.at(number_at(after(marker, marker_prefix)));
  if (arrivals.add(number_at(after(marker, "-")))) ++delivered_;
  return marker;
}

Envelope Sink::answer(string_view request) {
  const string_view marker = take(request);
  const string_view head =
      marker.empty() ? request : request.substr(0, marker.data() - request.data());
  const bool echo = !marker.empty() && !after(head, "Echo").empty();
  if (marker.empty() && !after(head, "CreateSequence").empty()) return create_sequence(head);

  std::string headers;
  if (const string_view id = after(head, sequence_prefix); !id.empty()) {
    Sequence& sequence = sequences_.at(number_at(id));
    const std::uint64_t number = number_at(content(head, "MessageNumber"));
    sequence.arrivals.add(number);
    headers =
        ack_header(fmt::format("{}{}", sequence_prefix, number_at(id)), sequence.arrivals.ranges());
    if (echo) headers += sequence_header(sequence.offered, number);
  }
  if (echo) {
    headers += reply_headers("urn:example:orders/EchoResponse", head);
    return order(headers, "EchoResponse", marker, padding_);
  }
  if (headers.empty()) return {};
  return envelope(fmt::format("{}<a:Action>{}/SequenceAcknowledgement</a:Action>", headers, rm),
                  "");
}

}  // namespace bench
