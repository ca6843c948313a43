#include "proxy/soap/filling.h"

#include "proxy/soap/media_type.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/package.h"

namespace rmproxy::soap {
namespace {

Chunks spliced(const Payload& payload, std::string header_blocks) {
  if (!header_blocks.empty() && !payload.tail.view().starts_with("</")) {
    std::string header;
    append(header, "<s:Header xmlns:s=\"", ns::of(payload.version), "\">", header_blocks,
           "</s:Header>");
    header_blocks = std::move(header);
  }
  Chunks chunks;
  chunks.reserve(3);
  chunks.push_back(payload.head);
  if (!header_blocks.empty()) chunks.emplace_back(std::move(header_blocks));
  chunks.push_back(payload.tail);
  return chunks;
}

void describe_body(http::Headers& headers, const Payload& payload,
                   std::string_view action_parameter) {
  std::erase_if(headers, [](const http::Header& header) {
    return http::is_one_of(header.name,
                           {"Content-Type", "Content-Encoding", "SOAPAction", "MIME-Version"});
  });
  std::string type;
  if (payload.multipart_type.empty()) {
    type.reserve(64 + action_parameter.size());
    append(type, media_type_of(payload.version), "; charset=utf-8");
  } else {
    type = payload.multipart_type;
    headers.push_back({"MIME-Version", "1.0"});
  }
  append_parameter(type, "action", action_parameter);
  headers.push_back({"Content-Type", std::move(type)});
}

}  // namespace

Payload as_mtom(Payload payload) {
  if (!payload.multipart_type.empty()) return payload;
  std::string boundary = "rmproxy";
  const auto holds_boundary = [&](const Bytes& bytes) {
    return bytes.view().find("--" + boundary) != std::string_view::npos;
  };
  while (holds_boundary(payload.head) || holds_boundary(payload.tail)) {
    boundary =
        "rmproxy" +
        std::to_string(std::hash<std::string>()(boundary + join({payload.head, payload.tail})));
  }
  const Package package = Package::for_mtom(std::move(boundary));
  return package.close(payload.version,
                       package.opening(payload.version).append(payload.head.view()), payload.tail);
}

void fill(http::Request& request, const Payload& payload, std::string header_blocks,
          std::string_view action) {
  const std::string safe_action = action_for_http(action);
  if (payload.version == Version::v1_1) {
    describe_body(request.headers, payload, "");
    request.headers.push_back({"SOAPAction", '"' + safe_action + '"'});
  } else {
    describe_body(request.headers, payload, safe_action);
  }
  request.body = spliced(payload, std::move(header_blocks));
}

void fill(http::Response& response, const Payload& payload, std::string header_blocks) {
  describe_body(response.headers, payload, "");
  response.body = spliced(payload, std::move(header_blocks));
}

}  // namespace rmproxy::soap
