#include "proxy/soap/envelope_scanner.h"

#include <fmt/core.h>

#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/xml_scanner.h"

namespace rmproxy::soap {
namespace {

// The Header's outline is bounded by its size. These bound the outline of what follows it.
constexpr std::size_t max_elements_after_header = 65'536;
constexpr std::size_t max_nested_fault_elements = 1024;

constexpr std::size_t envelope_depth = 1;
constexpr std::size_t section_depth = 2;  // Header and Body.
constexpr std::size_t entry_depth = 3;    // Header blocks and the Body's children.
constexpr std::size_t detail_entry_depth = 5;

Fault version_mismatch(std::string_view uri) {
  return {.code = FaultCode::version_mismatch,
          .reason = fmt::format("The Envelope's namespace is {}. Use '{}' for SOAP 1.1 or '{}' for "
                                "SOAP 1.2.",
                                excerpt(uri), ns::soap11, ns::soap12),
          .header_blocks = fmt::format(R"(<u:Upgrade xmlns:u="{}">)"
                                       R"(<u:SupportedEnvelope qname="u:Envelope"/>)"
                                       R"(<u:SupportedEnvelope xmlns:v="{}" qname="v:Envelope"/>)"
                                       "</u:Upgrade>",
                                       ns::soap12, ns::soap11)};
}

class EnvelopeGuide final : public ScanGuide {
 public:
  EnvelopeGuide(std::size_t max_header_size, Scan scan)
      : max_header_size_(max_header_size), scan_(scan) {}

  Version version() const { return version_; }

  Keep on_start(const Name& name, std::size_t depth, std::size_t offset) override {
    if (depth == envelope_depth) return start_envelope(name);
    if (depth == section_depth) return start_section(name, offset);
    if (place_ == Place::in_header) return Keep::element_and_content;
    return start_in_body(name, depth);
  }

  void on_end(std::size_t depth, std::size_t offset) override {
    if (depth == section_depth) {
      on_progress(offset);
      place_ = place_ == Place::in_header ? Place::after_header : Place::after_body;
    } else if (depth == envelope_depth && place_ != Place::after_body) {
      refuse({.reason = "The Envelope has no Body."});
    }
  }

  void on_progress(std::size_t offset) override {
    if (place_ != Place::in_header || offset <= header_begin_ + max_header_size_) return;
    refuse({.reason = fmt::format("The SOAP Header is larger than limits.max_soap_header_size, "
                                  "which is {} bytes.",
                                  max_header_size_)});
  }

 private:
  enum class Place { before_header, in_header, after_header, in_body, after_body };

  Keep start_envelope(const Name& name) {
    if (name.local != "Envelope") {
      refuse(
          {.reason = fmt::format("The message is not SOAP: its root element is {}, not Envelope.",
                                 excerpt(name.local))});
    } else if (!ns::is_soap(name.ns)) {
      refuse(version_mismatch(name.ns));
    }
    version_ = name.ns == ns::soap12 ? Version::v1_2 : Version::v1_1;
    return Keep::element_and_content;
  }

  Keep start_section(const Name& name, std::size_t offset) {
    const bool is_soap = name.ns == ns::of(version_);
    if (is_soap && name.local == "Header" && place_ == Place::before_header) {
      place_ = Place::in_header;
      header_begin_ = offset;
      return Keep::element_and_content;
    }
    if (is_soap && name.local == "Body" && place_ != Place::after_body) {
      place_ = Place::in_body;
      return Keep::element_and_content;
    }
    // SOAP 1.1 lets elements of other namespaces follow the Body.
    if (place_ != Place::after_body || version_ != Version::v1_1 || ns::is_soap(name.ns)) {
      refuse({.reason = fmt::format("The Envelope holds {} of namespace {} out of place. It takes "
                                    "an optional Header and then one Body, in its own namespace.",
                                    excerpt(name.local), excerpt(name.ns))});
    }
    return counted(Keep::element);
  }

  Keep start_in_body(const Name& name, std::size_t depth) {
    if (depth == entry_depth) {
      if (kept_ > 0) return Keep::nothing;
      in_fault_ = name.local == "Fault" && name.ns == ns::of(version_);
      const bool is_read =
          in_fault_ || ns::is_reliability(name.ns) ||
          (scan_ != Scan::ordinary &&
           (name.ns == ns::xenc || name.ns == ns::trust2005 || name.ns == ns::trust2007));
      return counted(is_read ? Keep::element_and_content : Keep::element);
    }
    if (in_fault_ && depth > detail_entry_depth && kept_ > max_nested_fault_elements) {
      return Keep::nothing;
    }
    return counted(Keep::element_and_content);
  }

  Keep counted(Keep keep) {
    if (++kept_ > max_elements_after_header) {
      refuse({.reason = fmt::format("The message has more than {} elements in a Fault, in a "
                                    "WS-ReliableMessaging Body or after the Body.",
                                    max_elements_after_header)});
    }
    return keep;
  }

  std::size_t max_header_size_;
  Scan scan_;
  Version version_ = Version::v1_1;
  Place place_ = Place::before_header;
  std::size_t header_begin_ = 0;
  std::size_t kept_ = 0;
  bool in_fault_ = false;
};

}  // namespace

ScannedEnvelope scan_envelope(Bytes document, const Limits& limits, Scan scan) {
  EnvelopeGuide guide(limits.max_header_size, scan);
  Outline outline = scan_xml(std::move(document), limits.max_depth, guide,
                             WithTree{scan == Scan::for_signatures});
  return {{std::move(outline), guide.version()}, guide.refusal()};
}

}  // namespace rmproxy::soap
