#include "proxy/soap/package.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "proxy/soap/charset.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/media_type.h"
#include "proxy/soap/transfer_encoding.h"

namespace rmproxy::soap {
namespace {

constexpr std::size_t max_part_header_size = 64 << 10;

// A line that starts with "--" and the boundary.
struct Delimiter {
  std::size_t begin = 0;  // Of the line break before it, which belongs to it.
  std::size_t dashes = 0;
  std::size_t end = 0;  // Where the next part starts.
  bool closes = false;
};

std::optional<Delimiter> find_delimiter(std::string_view body, std::string_view boundary,
                                        std::size_t from) {
  const std::string wanted = "\n--" + std::string(boundary);
  const auto line_at = [&](std::size_t dashes) -> std::optional<Delimiter> {
    const std::size_t after = dashes + wanted.size() - 1;
    const std::size_t end = body.find_first_not_of(" \t\r", after);
    const bool closes = body.substr(after).starts_with("--");
    if (!closes && (end == std::string_view::npos || body[end] != '\n')) return std::nullopt;
    const std::size_t line_break = body.substr(0, dashes).ends_with("\r\n") ? 2 : 1;
    return Delimiter{dashes - std::min(dashes - from, line_break), dashes, end + 1, closes};
  };
  if (from == 0 && body.starts_with(std::string_view(wanted).substr(1))) {
    if (const auto first = line_at(0)) return first;
  }
  for (std::size_t at = from; at < body.size();) {
    const void* hit = memmem(body.data() + at, body.size() - at, wanted.data(), wanted.size());
    if (hit == nullptr) break;
    at = static_cast<std::size_t>(static_cast<const char*>(hit) - body.data()) + 1;
    if (const auto found = line_at(at)) return found;
  }
  return std::nullopt;
}

struct MimePart {
  http::Headers headers;
  Bytes content;
};

std::optional<MimePart> read_part(const Bytes& part, std::size_t max_header_size) {
  const std::string_view text = part.view().substr(0, max_header_size);
  http::Headers headers;
  for (std::size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string_view::npos;
       at = end + 1) {
    const std::string_view line = text.substr(at, end - at);
    if (line.empty() || line == "\r") return MimePart{std::move(headers), part.slice(end + 1)};
    if ((line[0] == ' ' || line[0] == '\t') && !headers.empty()) {
      append(headers.back().value, " ", trim(line));
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      headers.push_back(
          {std::string(trim(line.substr(0, colon))), std::string(trim(line.substr(colon + 1)))});
    } else {
      break;
    }
  }
  return std::nullopt;
}

std::string_view bare_content_id(std::string_view id) {
  id = trim(id);
  return id.starts_with('<') && id.ends_with('>') ? id.substr(1, id.size() - 2) : id;
}

// CXF resends an MTOM message as its envelope alone, still labelled multipart. If that refers to a
// part, the part has been lost, and to accept the rest would hide it.
bool is_whole_bare_envelope(std::string_view content_type, std::string_view body) {
  const auto holds = [&](std::string_view text) {
    return body.find(text) != std::string_view::npos;
  };
  return body.starts_with('<') &&
         equal_ignoring_case(parameter_in(content_type, "type"), xop_type) &&
         !find_delimiter(body, parameter_in(content_type, "boundary"), 0) && holds("Envelope") &&
         !holds("cid:");
}

Error missing_root(std::string_view start) {
  if (start.empty()) return {"it has no first part with headers, a blank line and an envelope"};
  return {"no part has the Content-ID " + excerpt(start) + " that 'start' names"};
}

// With no `start` parameter, any part will do.
bool is_named(const MimePart& part, std::string_view start) {
  return start.empty() ||
         bare_content_id(http::find(part.headers, "Content-ID")) == bare_content_id(start);
}

}  // namespace

Result<Package, Fault> Package::open(std::string_view content_type, const Bytes& body,
                                     std::size_t max_size) {
  Package package;
  package.body_ = body;
  package.envelope_ = body;
  const std::string_view media_type = media_type_in(content_type);
  if (equal_ignoring_case(media_type, "multipart/related")) {
    if (is_whole_bare_envelope(content_type, body.view())) {
      content_type = {};
    } else if (const Result<> split = package.split(content_type); !split) {
      return Fault{.reason =
                       "The multipart message cannot be read: " + split.error().message + "."};
    } else {
      content_type = http::find(package.root_headers_, "Content-Type");
    }
  } else if (equal_ignoring_case(media_type.substr(0, 10), "multipart/")) {
    return Fault{.reason = "The Content-Type " + excerpt(media_type) +
                           " is not supported. Send attachments as multipart/related.",
                 .http_status = 415};
  }

  auto utf8 =
      to_utf8(std::move(package.envelope_), parameter_in(content_type, "charset"), max_size);
  if (!utf8) return utf8.error();
  package.envelope_ = std::move(*utf8);
  if (package.is_multipart() && find_delimiter(package.envelope_.view(), package.boundary_, 0)) {
    return Fault{.reason = "Once decoded, the root part holds the MIME boundary. Choose another."};
  }
  return package;
}

void Package::describe(std::string_view content_type) {
  boundary_ = parameter_in(content_type, "boundary");
  start_ = parameter_in(content_type, "start");
  type_ = parameter_in(content_type, "type");
}

Result<> Package::split(std::string_view content_type) {
  describe(content_type);
  if (boundary_.empty()) return Error{"its Content-Type has no boundary"};
  const std::optional<Delimiter> first = find_delimiter(body_.view(), boundary_, 0);
  if (!first) return Error{"its boundary " + excerpt(boundary_) + " starts no line in it"};

  std::optional<MimePart> root;
  for (Delimiter before = *first; !before.closes;) {
    const std::optional<Delimiter> after = find_delimiter(body_.view(), boundary_, before.end);
    if (!after) return Error{"it is cut short, with no closing boundary"};
    if (!root) {
      root = read_part(body_.slice(before.end, after->begin - before.end), max_part_header_size);
      if (root && !is_named(*root, start_)) root.reset();
      if (!root && start_.empty()) break;
      // The root goes first, so that a Payload's head stays small. Some readers need that too.
      if (root && before.dashes != first->dashes) {
        other_parts_ = {Bytes(nullptr, "\r\n"),
                        body_.slice(first->dashes, before.begin - first->dashes)};
      }
      if (root) other_parts_.push_back(body_.slice(after->begin));
      root_begin_ = before.end;
    }
    before = *after;
  }
  if (!root) return missing_root(start_);

  root_headers_ = std::move(root->headers);
  auto decoded = decode_part(root->content, http::find(root_headers_, "Content-Transfer-Encoding"));
  if (!decoded) return decoded.error();
  envelope_ = std::move(*decoded);
  return {};
}

std::vector<Package::Part> Package::attachments() const {
  std::vector<Part> parts;
  if (!is_multipart()) return parts;
  for (auto before = find_delimiter(body_.view(), boundary_, 0); before && !before->closes;) {
    const std::optional<Delimiter> after = find_delimiter(body_.view(), boundary_, before->end);
    if (after && before->end != root_begin_) {
      Part& part = parts.emplace_back(Part{body_.slice(before->end, after->begin - before->end)});
      if (const std::optional<MimePart> read = read_part(part.whole, max_part_header_size)) {
        part.id = bare_content_id(http::find(read->headers, "Content-ID"));
        part.encoding = http::find(read->headers, "Content-Transfer-Encoding");
        part.content = read->content;
      }
    }
    before = after;
  }
  return parts;
}

std::vector<Package::Part> Package::attachments_of(const Payload& payload) {
  Package package;
  package.describe(payload.multipart_type);
  package.body_ = payload.tail;  // It starts inside the root part, which is the first.
  return package.attachments();
}

Package Package::reopen(const Payload& payload) {
  Package package;
  package.describe(payload.multipart_type);
  if (!package.is_multipart()) {
    package.envelope_ = Bytes(join({payload.head, payload.tail}));
    return package;
  }
  const auto after = find_delimiter(payload.tail.view(), package.boundary_, 0);
  const std::size_t root_end = after ? after->begin : payload.tail.size();
  const Bytes headers_onward = payload.head.slice(payload.head.view().find('\n') + 1);
  package.other_parts_ = {payload.tail.slice(root_end)};
  // The opening is our own work, so it is read with no limit on its size.
  if (auto root = read_part(Bytes(join({headers_onward, payload.tail.slice(0, root_end)})),
                            std::string_view::npos)) {
    package.root_headers_ = std::move(root->headers);
    package.envelope_ = std::move(root->content);
  }
  return package;
}

Package Package::for_mtom(std::string boundary) {
  Package package;
  package.other_parts_ = {Bytes("\r\n--" + boundary + "--\r\n")};
  package.boundary_ = std::move(boundary);
  package.start_ = "<root@rmproxy>";
  package.type_ = xop_type;
  package.root_headers_ = {{"Content-ID", package.start_}};
  return package;
}

bool Package::is_xop() const {
  return equal_ignoring_case(media_type_in(type_), xop_type) ||
         equal_ignoring_case(media_type_in(http::find(root_headers_, "Content-Type")), xop_type);
}

std::string Package::opening(Version version) const {
  std::string out;
  if (!is_multipart()) return out;
  append(out, "--", boundary_, "\r\nContent-Type: ", is_xop() ? xop_type : media_type_of(version),
         "; charset=utf-8");
  if (is_xop()) append_parameter(out, "type", media_type_of(version));
  out += "\r\nContent-Transfer-Encoding: binary\r\n";
  for (const http::Header& header : root_headers_) {
    const bool is_stale =
        http::is_rewritten(header.name) ||
        http::is_one_of(header.name, {"Content-Transfer-Encoding", "Content-Length"});
    if (!is_stale) append(out, header.name, ": ", header.value, "\r\n");
  }
  out += "\r\n";
  return out;
}

Payload Package::close(Version version, std::string head, const Bytes& rest) const {
  Payload payload{.version = version, .head = Bytes(std::move(head)), .tail = rest};
  if (!is_multipart()) return payload;

  payload.multipart_type = "multipart/related";
  append_parameter(payload.multipart_type, "type", is_xop() ? xop_type : media_type_of(version));
  append_parameter(payload.multipart_type, "boundary", boundary_);
  append_parameter(payload.multipart_type, "start", start_);
  if (is_xop()) append_parameter(payload.multipart_type, "start-info", media_type_of(version));

  const bool is_in_place = rest.view().data() + rest.size() == other_parts_.front().view().data();
  if (is_in_place) {
    payload.tail = body_.slice(static_cast<std::size_t>(rest.view().data() - body_.view().data()));
  } else {
    std::string tail;
    tail.reserve(rest.size() + size_of(other_parts_));
    tail += rest.view();
    for (const Bytes& part : other_parts_) tail += part.view();
    payload.tail = Bytes(std::move(tail));
  }
  return payload;
}

std::string Package::action(std::string_view content_type) const {
  std::string found = parameter_in(content_type, "action");
  if (!is_multipart()) return found;
  const std::string root_type(http::find(root_headers_, "Content-Type"));
  for (const std::string& type :
       {parameter_in(content_type, "start-info"), root_type, parameter_in(root_type, "type")}) {
    if (found.empty()) found = parameter_in(type, "action");
  }
  return found;
}

std::string envelope_of(const Payload& payload) {
  if (payload.multipart_type.empty()) return join({payload.head, payload.tail});
  return std::string(Package::reopen(payload).envelope().view());
}

}  // namespace rmproxy::soap
