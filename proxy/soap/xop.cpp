#include "proxy/soap/xop.h"

#include <boost/url/pct_string_view.hpp>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "base/base64.h"
#include "proxy/soap/limits.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/package.h"
#include "proxy/soap/transfer_encoding.h"
#include "proxy/soap/xml_scanner.h"

namespace rmproxy::soap {
namespace {

constexpr std::string_view cid_scheme = "cid:";
// One part may be included any number of times, so a small package could stand for any size.
constexpr std::size_t max_growth = 8;

class IncludeGuide final : public ScanGuide {
 public:
  Keep on_start(const Name& name, std::size_t /*depth*/, std::size_t /*offset*/) override {
    return name.local == "Include" && name.ns == ns::xop ? Keep::element : Keep::searching;
  }
};

class Inliner {
 public:
  explicit Inliner(const std::vector<Package::Part>& parts) {
    attachments_.reserve(parts.size());
    for (const Package::Part& part : parts) {
      by_id_.emplace(part.id, &attachments_.emplace_back(Attachment{&part}));
    }
  }

  std::optional<Chunks> inlined(const Bytes& envelope) {
    if (attachments_.empty() && envelope.view().find(ns::xop) == std::string_view::npos) {
      return Chunks{envelope};
    }
    IncludeGuide guide;
    const Outline includes = scan_xml(envelope, no_limit, guide);
    if (guide.refusal()) return std::nullopt;
    Chunks chunks;
    std::size_t copied = 0;
    for (std::size_t index = 0; index < includes.nodes.size(); ++index) {
      const Element include(includes, index);
      Attachment* attachment = named_by(trim(include.attribute("", "href").value_or("")));
      if (attachment == nullptr || !encode(*attachment)) return std::nullopt;
      chunks.push_back(noting_references(envelope.slice(copied, include.outer().begin - copied)));
      chunks.push_back(*attachment->base64);
      copied = include.outer().end;
    }
    chunks.push_back(noting_references(envelope.slice(copied)));
    return chunks;
  }

  // The parts that the inlined envelope does not stand for.
  Chunks remaining() const {
    Chunks parts;
    for (const Attachment& attachment : attachments_) {
      if (!attachment.base64 || attachment.is_referred_to) parts.push_back(attachment.part->whole);
    }
    return parts;
  }

 private:
  struct Attachment {
    const Package::Part* part;
    std::optional<Bytes> base64;
    bool is_referred_to = false;  // Otherwise than by an Include, as a swaRef does.
  };

  Attachment* named_by(std::string_view url) {
    if (!equal_ignoring_case(url.substr(0, cid_scheme.size()), cid_scheme)) return nullptr;
    url.remove_prefix(cid_scheme.size());
    const auto encoded = boost::urls::make_pct_string_view(url);
    auto found = encoded ? by_id_.find(encoded->decode()) : by_id_.end();
    if (found == by_id_.end()) found = by_id_.find(url);  // Some stacks encode both alike.
    return found == by_id_.end() ? nullptr : found->second;
  }

  static bool encode(Attachment& attachment) {
    if (attachment.base64) return true;
    const Result<Bytes> content = decode_part(attachment.part->content, attachment.part->encoding);
    if (content) attachment.base64 = Bytes(to_base64(content->view()));
    return static_cast<bool>(content);
  }

  Bytes noting_references(Bytes markup) {
    const std::string_view text = markup.view();
    for (std::size_t at = 0; (at = text.find(cid_scheme, at)) != std::string_view::npos;) {
      const std::size_t end = std::min(text.find_first_of("\"'<] \t\r\n", at), text.size());
      if (Attachment* named = named_by(text.substr(at, end - at))) named->is_referred_to = true;
      at = end;
    }
    return markup;
  }

  std::vector<Attachment> attachments_;
  std::unordered_map<std::string_view, Attachment*> by_id_;
};

// Puts `envelope` before the `parts`, and returns the Content-Type of the whole.
std::string repackage(Chunks& envelope, const Chunks& parts, std::string_view old_type,
                      std::string_view soap_type) {
  const std::string boundary = parameter_in(old_type, "boundary");
  const std::string start = parameter_in(old_type, "start");
  std::string opening;
  append(opening, "--", boundary, "\r\nContent-Type: ", soap_type,
         "; charset=utf-8\r\nContent-Transfer-Encoding: binary\r\n");
  if (!start.empty()) append(opening, "Content-ID: ", start, "\r\n");
  envelope.insert(envelope.begin(), Bytes(opening + "\r\n"));
  const Bytes delimiter("\r\n--" + boundary + "\r\n");
  for (const Bytes& part : parts) envelope.insert(envelope.end(), {delimiter, part});
  envelope.emplace_back("\r\n--" + boundary + "--\r\n");

  std::string type = "multipart/related";
  append_parameter(type, "type", soap_type);
  append_parameter(type, "boundary", boundary);
  append_parameter(type, "start", start);
  return type;
}

}  // namespace

bool is_mtom(std::string_view content_type) {
  return equal_ignoring_case(media_type_in(content_type), "multipart/related") &&
         equal_ignoring_case(parameter_in(content_type, "type"), xop_type);
}

void inline_parts(http::Headers& headers, Chunks& body) {
  const std::string old_type(http::find(headers, "Content-Type"));
  const std::string soap_type(media_type_in(parameter_in(old_type, "start-info")));
  if (!is_mtom(old_type) || soap_type.empty()) return;
  const Bytes whole(join(body));
  const Result<Package, Fault> package = Package::open(old_type, whole, no_limit);
  if (!package) return;

  const std::vector<Package::Part> parts = package->attachments();
  Inliner inliner(parts);
  std::optional<Chunks> inlined = inliner.inlined(package->envelope());
  if (!inlined || size_of(*inlined) > max_growth * whole.size()) return;

  const Chunks remaining = inliner.remaining();
  std::string type = remaining.empty() ? soap_type + "; charset=utf-8"
                                       : repackage(*inlined, remaining, old_type, soap_type);
  append_parameter(type, "action", parameter_in(old_type, "action"));
  http::erase(headers, "Content-Type");
  if (remaining.empty()) http::erase(headers, "MIME-Version");
  headers.push_back({"Content-Type", std::move(type)});
  body = std::move(*inlined);
}

}  // namespace rmproxy::soap
