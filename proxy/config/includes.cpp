#include "proxy/config/includes.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "proxy/config/files.h"

namespace rmproxy::config {
namespace {

namespace fs = std::filesystem;

// Editors and Kubernetes keep files of their own under names that start with a dot.
Result<std::vector<fs::path>> endpoint_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& file = entry->path();
    if (file.extension() == ".toml" && !file.filename().string().starts_with('.')) {
      files.push_back(file);
    }
  }
  if (error) {
    return Error{fmt::format("cannot list the folder {}: {}", folder.string(), error.message())};
  }
  std::ranges::sort(files);
  return files;
}

void add_endpoints(const Node& endpoints, const fs::path& folder, EndpointTables& tables,
                   Findings& findings) {
  const auto is_table = [](const Node& node) { return node.kind == Node::Kind::table; };
  if (!is_table(endpoints) || !std::ranges::all_of(endpoints.children, is_table)) {
    findings.errors.push_back(endpoints.origin +
                              ": each endpoint needs a name, as in [endpoint.orders]");
    return;
  }
  for (const Node& endpoint : endpoints.children) {
    if (tables.folders.emplace(endpoint.key, folder).second) {
      tables.all.children.push_back(endpoint);
    } else {
      findings.errors.push_back(fmt::format("{}: [endpoint.{}]: that name is taken at {}",
                                            endpoint.origin, endpoint.key,
                                            tables.all[endpoint.key].origin));
    }
  }
}

void add_file(const fs::path& file, EndpointTables& tables, Findings& findings) {
  const Result<std::string> text = read_file(file);
  const Result<Node> root = text ? parse_toml(*text, file.string()) : text.error();
  if (!root) {
    findings.errors.push_back(root.error().message);
    return;
  }
  for (const Node& node : root->children) {
    if (node.key == "endpoint") continue;
    findings.errors.push_back(
        fmt::format("{}: {}: an included file holds only [endpoint.NAME] tables; move this to the "
                    "main file",
                    node.origin, node.key));
  }
  // A reload must not drop an endpoint because its file is just being written.
  if (root->children.empty()) {
    findings.errors.push_back(file.string() +
                              ": it has no [endpoint.NAME], as if it were cut short; put that "
                              "back, or remove the file");
  }
  add_endpoints((*root)["endpoint"], file.parent_path(), tables, findings);
}

}  // namespace

EndpointTables gather_endpoints(const Node& root, const fs::path& folder, Findings& findings) {
  EndpointTables tables;
  add_endpoints(root["endpoint"], folder, tables, findings);
  const Node& include = root["include"];
  if (include.key.empty()) return tables;

  const auto refuse = [&](const Error& error) {
    findings.errors.push_back(fmt::format("{}: include: {}", include.origin, error.message));
  };
  std::vector<std::string> names;
  if (const Result<> read = field::texts(names).read(include); !read) refuse(read.error());
  for (const std::string& name : names) {
    const auto files = endpoint_files_in((folder / name).lexically_normal());
    if (!files) {
      refuse(files.error());
      continue;
    }
    for (const fs::path& file : *files) add_file(file, tables, findings);
  }
  return tables;
}

}  // namespace rmproxy::config
