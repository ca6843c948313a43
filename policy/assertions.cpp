// Turns an alternative's assertions into Terms, one family of namespaces at a time.
#include "policy/assertions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.h"
#include "policy/namespaces.h"
#include "policy/security_reader.h"

namespace rmproxy::policy {
namespace {

constexpr std::size_t steps_to_keep_terms = 128;

// Namespaces, by their start, whose assertions configure the partner's own stack or state an
// ability. They ask nothing of us.
constexpr std::array<std::string_view, 12> undemanding{
    "http://docs.oasis-open.org/ws-rx/wsmc/",
    "http://ws-i.org/profiles/",
    "http://schemas.xmlsoap.org/ws/2004/09/policy/encoding",
    "http://schemas.microsoft.com/net/2005/02/rm/policy",
    "http://schemas.microsoft.com/ws/2005/05/routing/policy",
    "http://schemas.sun.com/",
    "http://java.sun.com/xml/ns/wsit/",
    "http://ws.apache.org/sandesha2/c/policy",
    "http://ws.apache.org/rampart/",
    "http://www.wso2.org/products/",
    "http://cxf.apache.org/",
    "http://www.sap.com/",
};

class AlternativeReader {
 public:
  explicit AlternativeReader(Normaliser& normaliser) : normaliser_(normaliser) {}

  Terms read(const Alternative& alternative) {
    for (const auto& [element, depth] : alternative) {
      element_ = element;
      name_ = xml::name_of(element);
      ns_ = xml::namespace_of(element);
      depth_ = depth;
      if (depth == 0) outermost_ = element;
      // A nested element that we do not know is a detail of an assertion that we do.
      if (!read_known() && depth == 0) refuse();
    }
    if (!terms_.base_retransmission_interval) terms_.base_retransmission_interval = resend_;
    terms_.message = read_message_security(alternative, normaliser_);
    return terms_;
  }

 private:
  bool read_known() {
    if (ns_ == ns::rm10 || ns_ == ns::rm11 || ns_ == ns::wcf_rm11) return read_rm();
    if (ns::is_security_policy(ns_)) return read_security();
    if (ns_.find("/addressing") != std::string_view::npos) return read_addressing();
    if (ns_.starts_with("http://sun.com/2006/03/rm") || ns_.find("/metro/ws-rx/") != ns_.npos) {
      return read_metro();
    }
    if (ns_ == "http://www.bea.com/wsrm/policy") return read_weblogic();
    if (ns_ == "http://ws.apache.org/sandesha2/policy") return read_sandesha();
    return read_others();
  }

  bool read_rm() {
    if (name_ == "RMAssertion") {
      terms_.reliable = true;
      if (ns_ == ns::rm11 || !terms_.rm_version) {
        terms_.rm_version = ns_ == ns::rm10 ? RmVersion::v1_0 : RmVersion::v1_1;
      }
    }
    if (name_ == "InactivityTimeout") terms_.inactivity_timeout = milliseconds();
    if (name_ == "AcknowledgementInterval") terms_.acknowledgement_interval = milliseconds();
    if (name_ == "BaseRetransmissionInterval") terms_.base_retransmission_interval = milliseconds();
    if (name_ == "ExponentialBackoff") terms_.exponential_backoff = true;
    if (name_ == "SequenceTransportSecurity") terms_.sequence_transport_security = true;
    if (name_ == "SequenceSTR") terms_.sequence_str = !is_ignorable(outermost_);
    read_assurance(name_);
    return true;
  }

  void read_assurance(std::string_view words) {
    const auto has = [&](std::string_view word) { return words.find(word) != words.npos; };
    for (const Assurance each :
         {Assurance::at_least_once, Assurance::at_most_once, Assurance::exactly_once}) {
      if (has(to_text(each))) terms_.assurance = each;
    }
    if (has("InOrder")) terms_.in_order = true;
  }

  bool read_addressing() {
    if (name_ == "Addressing" || name_ == "UsingAddressing") {
      if (ns_.starts_with("http://www.w3.org/")) terms_.addressing = AddressingVersion::v2005_08;
      if (!terms_.addressing) terms_.addressing = AddressingVersion::v2004_08;
    }
    if (name_ == "NonAnonymousResponses" || (name_ == "Anonymous" && text() == "prohibited")) {
      terms_.needs_callback = true;
    }
    return true;
  }

  bool read_security() {
    const std::string_view outermost = xml::name_of(outermost_);
    if (outermost == "TransportBinding") return read_transport_binding();
    if (outermost.ends_with("SupportingTokens")) return read_supporting_token();
    if (name_ == "Attachments" && depth_ == 1) refuse(terms_.unsupported_without_https);
    if (depth_ > 0 || name_ == "SymmetricBinding" || name_ == "AsymmetricBinding") return true;
    // Under a transport binding, TLS is what signs and encrypts.
    if (name_.starts_with("Signed") || name_.find("Encrypted") != name_.npos) {
      refuse(terms_.unsupported_without_https);
      return true;
    }
    return name_.starts_with("Wss1") || name_.starts_with("Trust1") ||
           name_.starts_with("Required");
  }

  bool read_transport_binding() {
    Security& security = terms_.security;
    security.https = true;
    if (name_ == "IncludeTimestamp") security.timestamp = true;
    if (name_ == "HttpBasicAuthentication") security.http_basic = true;
    if (name_ == "HttpDigestAuthentication") refuse();
    if (name_ == "RequireClientCertificate" ||
        is_true(xml::attribute(element_, "RequireClientCertificate"))) {
      security.client_certificate = true;
    }
    return true;
  }

  bool read_supporting_token() {
    UsernameToken& token = terms_.security.username_token;
    if (depth_ == 1 && name_ == "UsernameToken") token = std::max(token, UsernameToken::text);
    if (depth_ == 2 && name_ == "HashPassword") token = UsernameToken::digest;
    return true;
  }

  bool read_metro() {
    if (name_ == "Ordered") terms_.in_order = true;
    if (name_ == "AllowDuplicates") terms_.assurance = Assurance::at_least_once;
    if (name_ == "ResendInterval" || name_ == "Interval") resend_ = milliseconds();
    if (name_.ends_with("Algorithm")) terms_.exponential_backoff = text() == "Exponential";
    return true;
  }

  bool read_weblogic() {
    if (name_ == "QOS") read_assurance(xml::attribute(element_, "QOS"));
    return true;
  }

  bool read_sandesha() {
    if (name_ == "RMAssertion") terms_.reliable = true;
    if (name_ == "AcknowledgementInterval") terms_.acknowledgement_interval = duration(text(), 1);
    if (name_ == "RetransmissionInterval") resend_ = duration(text(), 1);
    if (name_ == "ExponentialBackoff") terms_.exponential_backoff = is_true(text());
    if (name_ == "InvokeInOrder") terms_.in_order = is_true(text());
    if (name_ == "InactivityTimeout") {
      const std::string_view measure =
          xml::text_of(xml::child(element_->parent, ns_, "InactivityTimeoutMeasure"));
      std::int64_t unit = 1000;
      if (measure == "minutes") unit = 60'000;
      if (measure == "hours") unit = 3'600'000;
      if (measure == "days") unit = 86'400'000;
      terms_.inactivity_timeout = duration(text(), unit);
    }
    return true;
  }

  bool read_others() {
    const bool is_microsofts = ns_.starts_with("http://schemas.microsoft.com/");
    if (is_microsofts && name_ == "CompositeDuplex") {
      return terms_.needs_callback = terms_.composite_duplex = true;
    }
    if (is_microsofts && name_ == "BasicAuthentication") return terms_.security.http_basic = true;
    if (is_microsofts && (name_ == "NegotiateAuthentication" || name_ == "NtlmAuthentication")) {
      const bool is_ntlm = name_ == "NtlmAuthentication";
      terms_.security.windows = is_ntlm ? WindowsLogin::ntlm : WindowsLogin::negotiate;
      return true;
    }
    if (name_ == "OptimizedMimeSerialization" || name_ == "MTOM") return terms_.mtom = true;
    if (name_ == "enableWSRM") terms_.enable_wsrm = is_true(text());
    if (name_ == "OptimizedXMLTransfer") return false;  // SAP's binary XML.
    return std::ranges::any_of(undemanding, [&](auto start) { return ns_.starts_with(start); });
  }

  void refuse() { refuse(terms_.unsupported); }

  void refuse(std::vector<std::string>& names) {
    if (is_ignorable(outermost_)) return;
    if (normaliser_.spend(sizeof(std::string) + name_.size())) names.emplace_back(name_);
  }

  std::string_view text() const { return xml::text_of(element_); }

  std::optional<Duration> milliseconds() {
    const std::string_view attribute = xml::attribute(element_, "Milliseconds");
    return duration(attribute.empty() ? text() : attribute, 1);
  }

  std::optional<Duration> duration(std::string_view count, std::int64_t unit) {
    normaliser_.spend(count.size());
    if (const auto number = parse_integer<std::uint64_t>(count)) {
      const std::uint64_t most = Duration::max().count() / unit;
      return Duration(std::min(*number, most)) * unit;
    }
    normaliser_.report(fmt::format("{}: {} is \"{:.40}\", which is not a whole number",
                                   xml::place_of(element_), name_, count));
    return std::nullopt;
  }

  Normaliser& normaliser_;
  Terms terms_;
  std::optional<Duration> resend_;  // A vendor's interval, which the standard one overrides.
  const xmlNode* outermost_ = nullptr;
  const xmlNode* element_ = nullptr;
  std::string_view name_;
  std::string_view ns_;
  std::size_t depth_ = 0;
};

}  // namespace

std::vector<Terms> interpret(const NormalForm& form, Normaliser& normaliser) {
  std::vector<Terms> alternatives;
  for (const Alternative& alternative : form) {
    if (!normaliser.spend(steps_to_keep_terms + alternative.size())) break;
    alternatives.push_back(AlternativeReader(normaliser).read(alternative));
  }
  return alternatives;
}

}  // namespace rmproxy::policy
