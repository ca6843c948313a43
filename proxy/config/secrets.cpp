#include "proxy/config/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "proxy/config/files.h"

namespace rmproxy::config::field {
namespace {

Result<std::string> read_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) return Error{fmt::format("the environment has no variable {}", name)};
  return std::string(value);
}

// Less what editors put around a line.
std::string_view bare_line(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

}  // namespace

Field secret(std::string& value, const std::filesystem::path& folder) {
  const auto source = std::make_shared<std::string>();
  const auto read = [&value, folder, source](const Node& node) -> Result<> {
    const std::string& file = node["file"].text;
    const std::string& variable = node["env"].text;
    if (node.children.size() != 1 || (file.empty() && variable.empty())) {
      return Error{
          R"(a secret is not written here; give { file = "PATH" } or { env = "VARIABLE" })"};
    }
    const Result<std::string> text =
        file.empty() ? read_variable(variable) : read_file(folder / file);
    if (!text) return text.error();
    *source = file.empty() ? fmt::format("{{ env = {} }}", toml_string(variable))
                           : fmt::format("{{ file = {} }}", toml_string((folder / file).string()));

    const std::string_view line = bare_line(*text);
    if (line.empty() || std::ranges::any_of(line, [](unsigned char c) { return c < ' '; })) {
      return Error{*source + " must hold one line of UTF-8 text"};
    }
    value = line;
    return {};
  };
  return {read, [source] { return *source; }};
}

Field secret_url(std::shared_ptr<const Url>& value, const std::filesystem::path& folder) {
  const auto read = [&value, folder](const Node& node) -> Result<> {
    std::string given = node.text;
    if (node.kind == Node::Kind::table) {
      if (Result<> found = secret(given, folder).read(node); !found) return found;
    }
    Result<Url> parsed = parse_url(given);
    if (!parsed) return Error{"is not an http or https URL without a user name or password"};
    value = std::make_shared<const Url>(std::move(*parsed));
    return {};
  };
  return {read, [&value] {
            return value
                       ? fmt::format("{}://{}/...", value->tls ? "https" : "http", value->authority)
                       : "";
          }};
}

}  // namespace rmproxy::config::field
