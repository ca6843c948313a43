#include "proxy/config/headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "proxy/config/secrets.h"
#include "proxy/secrets/secrecy.h"

namespace rmproxy::config::field {
namespace {

// One that ends in a hyphen stands for all that start so.
constexpr auto reserved_headers = std::to_array<std::string_view>(
    {"Forwarded", "Idempotency-Key", "Proxy-", "Rmproxy-", "Via", "X-Forwarded-"});

Result<> check_header_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.empty() || !std::ranges::all_of(name, is_allowed)) {
    return Error{fmt::format(R"("{}" is not a header's name, such as "X-Tenant")", name)};
  }
  const auto is_reserved = [&](std::string_view own) {
    return security::is_same_header(own.ends_with('-') ? name.substr(0, own.size()) : name, own);
  };
  std::string hyphenated(name);
  std::ranges::replace(hyphenated, '_', '-');
  if (http::is_hop_by_hop(hyphenated) || http::is_rewritten(hyphenated) ||
      std::ranges::any_of(reserved_headers, is_reserved)) {
    return Error{fmt::format("{} frames the request or is the proxy's own; leave it out", name)};
  }
  return {};
}

// Returns how the value is shown.
Result<std::string> read_header_value(const Node& node, security::AddedHeader& header,
                                      const std::filesystem::path& folder) {
  header.is_secret = node.kind != Node::Kind::scalar || secrets::Secrecy().covers(node.key);
  const Field value = header.is_secret ? secret(header.value, folder) : text(header.value);
  if (const Result<> read = value.read(node); !read) return read.error();
  if (std::ranges::any_of(header.value, [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
    return Error{"must be one line, without control characters"};
  }
  return header.is_secret ? value.show() : toml_string(header.value);
}

}  // namespace

Field added_headers(std::vector<security::AddedHeader>& headers,
                    const std::filesystem::path& folder) {
  const auto shown = std::make_shared<std::vector<std::string>>();
  const auto read = [&headers, folder, shown](const Node& table) -> Result<> {
    if (table.kind != Node::Kind::table) {
      return Error{R"(takes a table, as in { X-Tenant = "7", X-Api-Key = { env = "KEY" } })"};
    }
    for (const Node& node : table.children) {
      if (Result<> named = check_header_name(node.key); !named) return named;
      const auto is_same = [&](const auto& other) {
        return security::is_same_header(other.name, node.key);
      };
      if (std::ranges::any_of(headers, is_same)) return Error{node.key + " is given twice"};
      security::AddedHeader header{node.key};
      const Result<std::string> value = read_header_value(node, header, folder);
      if (!value) return Error{fmt::format("{}: {}", node.key, value.error().message)};
      shown->push_back(fmt::format("{} = {}", toml_string(node.key), *value));
      headers.push_back(std::move(header));
    }
    return {};
  };
  return {read, [shown] {
            return shown->empty() ? "" : fmt::format("{{ {} }}", fmt::join(*shown, ", "));
          }};
}

Field stripped_headers(std::vector<std::string>& names) {
  const Field list = texts(names);
  const auto read = [&names, list](const Node& node) -> Result<> {
    if (Result<> listed = list.read(node); !listed) return listed;
    for (const std::string& name : names) {
      if (Result<> named = check_header_name(name); !named) return named;
    }
    return {};
  };
  return {read, list.show};
}

}  // namespace rmproxy::config::field
