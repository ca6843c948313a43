// Loads a WSDL or a policy from a file or over HTTP, and keeps a copy of what was fetched.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/http.h"
#include "policy/description.h"
#include "proxy/security/login.h"

namespace rmproxy::config {

// What is shown to one origin, and to no other that a document imports from.
struct FetchLogin {
  std::shared_ptr<const Url> origin;  // Null: nothing is shown to any.
  http::Headers headers;
  std::string authorization;                       // Only if it is asked for.
  std::string advice;                              // For a refusal, if credentials were kept back.
  std::shared_ptr<security::TokenSource> tokens;   // In place of `authorization`.
  std::shared_ptr<const security::Login> windows;  // Set if it may go by Negotiate or NTLM.
};

struct FetchOptions {
  std::shared_ptr<const http::Transport> transport;
  std::vector<Url> allow_imports;
  std::filesystem::path store;  // If set, copies in it stand in for what cannot be fetched.
  bool keep = false;            // Whether to write those copies.
  FetchLogin login;
};

bool have_same_origin(const Url& one, const Url& other);

// Waits for the token server, unless the source has a good token.
Result<std::string> fetch_token(security::TokenSource& source);

struct Fetched {
  policy::Description description;
  std::vector<std::string> warnings;
};

Result<Fetched> fetch_description(const std::string& location, const FetchOptions& options);

}  // namespace rmproxy::config
