// Where the parts of a secured envelope are, and which of them must be protected.
//
// Promise: only the Body, a header block or a child of the Security header can be referred to.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "proxy/soap/envelope_scanner.h"
#include "proxy/soap/limits.h"
#include "proxy/wss/exchange.h"

namespace rmproxy::wss {

// With all of an encrypted Body, or of one of WS-Trust's, in its outline. Throws a Refusal.
soap::Envelope scanned(Bytes text, const soap::Limits& limits,
                       soap::Scan scan = soap::Scan::for_security);

bool is_our_security_header(soap::Element block, soap::Version version);
std::string_view id_of(soap::Element element);
bool can_be_id(std::string_view text);
// Of an element that holds base64. Throws a Refusal.
std::string bytes_in(soap::Element element);
std::string_view algorithm_of(soap::Element method);
std::string start_tag_of(soap::Element element);
std::string end_tag_of(soap::Element element);

class Layout {
 public:
  // Throws a Refusal at a second Security header or a repeated Id.
  explicit Layout(const soap::Envelope& envelope);

  soap::Element security() const { return security_; }
  soap::Element with_id(std::string_view id) const;          // Absent if there is none.
  soap::Element referred_to(soap::Element reference) const;  // By its URI. Throws a Refusal.

 private:
  void add(soap::Element element);

  soap::Element security_;
  std::map<std::string_view, soap::Element> by_id_;
};

// What the policy demands of one message, and what the proxy needs in order to believe it.
class Duties {
 public:
  // `operation` applies unless the message is WS-ReliableMessaging's or WS-Trust's own.
  Duties(const Exchange& exchange, const soap::Envelope& plain, const policy::Coverage& operation);

  bool signs(soap::Element block) const;
  bool encrypts(soap::Element block) const;
  bool signs_body() const { return signs_all_that_routes_ || coverage_->signed_parts.body; }
  bool encrypts_body() const { return encrypts_body_; }

 private:
  const policy::Coverage* coverage_;
  bool signs_all_that_routes_ = false;
  bool encrypts_body_ = false;
};

}  // namespace rmproxy::wss
