#include "proxy/soap/renewal.h"

#include "proxy/soap/envelope_scanner.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/security.h"
#include "proxy/soap/splice.h"

namespace rmproxy::soap {
namespace {

Chunks part_of(const Chunks& body, std::size_t offset, std::size_t size = std::string::npos) {
  Chunks part;
  for (const Bytes& chunk : body) {
    const Bytes piece = chunk.slice(std::min(offset, chunk.size()), size);
    offset -= std::min(offset, chunk.size());
    size -= piece.size();
    if (!piece.empty()) part.push_back(piece);
  }
  return part;
}

// In a package, the first chunk starts with the root part's MIME headers.
std::size_t envelope_offset(const http::Headers& headers, const Chunks& body) {
  constexpr std::string_view blank_line = "\r\n\r\n";
  const std::string_view type = media_type_in(http::find(headers, "Content-Type"));
  const std::size_t end = equal_ignoring_case(type, "multipart/related")
                              ? body.front().view().find(blank_line)
                              : std::string_view::npos;
  return end == std::string_view::npos ? 0 : end + blank_line.size();
}

// As far as the Body's start tag, or a little further.
Envelope scan_up_to_body(const Chunks& body, std::size_t offset) {
  for (std::size_t size = 4 << 10;; size *= 4) {
    const Bytes start(join(part_of(body, offset, size)));
    Envelope envelope = scan_envelope(start, {no_limit, no_limit, no_limit}).envelope;
    if (envelope.body() || start.size() < size) return envelope;
  }
}

Element security_block_in(const Envelope& envelope) {
  for (const Element block : envelope.header().children()) {
    if (block.is(ns::wsse, "Security") &&
        audience_of(block, envelope.version) == Audience::ultimate_receiver) {
      return block;
    }
  }
  return {};
}

class Renewal {
 public:
  Renewal(const Envelope& envelope, const FreshCredentials& fresh)
      : envelope_(envelope), fresh_(fresh), splice_(out_, envelope.outline.source.view(), 0) {}

  // All that comes before the Body.
  std::string head() && {
    if (const Element block = security_block_in(envelope_)) {
      renew(block);
    } else if (!fresh_.timestamp.empty() || !fresh_.token.empty()) {
      add_block();
    }
    splice_.copy_to(envelope_.body().outer().begin);
    return std::move(out_);
  }

 private:
  void add_block() {
    std::string block;
    append(block, "<wsse:Security xmlns:wsse=\"", ns::wsse, "\"",
           mandatory_attributes(envelope_.version), ">", fresh_.timestamp, fresh_.token,
           "</wsse:Security>");
    if (const Element header = envelope_.header()) return prepend(header, block);
    splice_.copy_to(envelope_.body().outer().begin);
    append(out_, "<s:Header xmlns:s=\"", ns::of(envelope_.version), "\">", block, "</s:Header>");
  }

  void renew(Element block) {
    const bool keeps_timestamp = holds_signature(block) && block.child(ns::wsu, "Timestamp");
    const std::string added = (keeps_timestamp ? "" : fresh_.timestamp) + fresh_.token;
    std::vector<Span> stale;
    bool holds_more = false;
    for (const Element child : block.children()) {
      if ((child.is(ns::wsu, "Timestamp") && !keeps_timestamp) ||
          (child.is(ns::wsse, "UsernameToken") && !fresh_.token.empty())) {
        stale.push_back(child.outer());
      } else {
        holds_more = true;
      }
    }
    if (added.empty() && !holds_more) return splice_.remove(block.outer());
    prepend(block, added);
    for (const Span span : stale) splice_.remove(span);
  }

  void prepend(Element parent, const std::string& content) {
    if (!parent.is_self_closing()) {
      splice_.copy_to(parent.content().begin);
      out_ += content;
      return;
    }
    splice_.remove({parent.outer().end - std::string_view("/>").size(), parent.outer().end});
    append(out_, ">", content, "</", parent.prefix(), parent.prefix().empty() ? "" : ":",
           parent.name(), ">");
  }

  const Envelope& envelope_;
  const FreshCredentials& fresh_;
  std::string out_;
  Splice splice_;
};

}  // namespace

void renew_credentials(const http::Headers& headers, Chunks& body, const FreshCredentials& fresh) {
  if (body.empty()) return;
  const std::size_t offset = envelope_offset(headers, body);
  const Envelope envelope = scan_up_to_body(body, offset);
  if (!envelope.body()) return;
  Chunks renewed = part_of(body, 0, offset);
  renewed.emplace_back(Renewal(envelope, fresh).head());
  for (Bytes& rest : part_of(body, offset + envelope.body().outer().begin)) {
    renewed.push_back(std::move(rest));
  }
  body = std::move(renewed);
}

}  // namespace rmproxy::soap
