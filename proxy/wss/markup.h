// Writes the elements of a Security header. Each declares the namespaces that it uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/wss/certificates.h"

namespace rmproxy::wss::markup {

// SecurityTokenReferences.
std::string reference_by_id(std::string_view id, std::string_view type);
std::string reference_by_value(std::string_view bytes, std::string_view type);
std::string reference_to(const Certificate& certificate, policy::KeyReference kind);

std::string certificate_token(std::string_view id, const Certificate& certificate);
std::string encrypted_key(std::string_view id, std::string_view reference, std::string_view wrapped,
                          std::string_view reference_list);
std::string derived_key(std::string_view id, policy::Generation generation,
                        std::string_view reference, std::size_t size, std::string_view nonce);
std::string reference_list(const std::vector<std::string>& ids);
// `reference` may be empty. `type` is "Element" or "Content".
std::string encrypted_data(std::string_view id, std::string_view type, const policy::Suite& suite,
                           std::string_view reference, std::string_view sealed);
std::string confirmation(std::string_view signature);

struct Digested {
  std::string id;
  std::string digest;
  bool is_dereferenced = false;  // It is of the token that this element refers to.
};
// In canonical form.
std::string signed_info(const policy::Suite& suite, bool is_rsa,
                        const std::vector<Digested>& parts);
std::string signature(std::string_view id, std::string_view signed_info, std::string_view value,
                      std::string_view reference);

}  // namespace rmproxy::wss::markup
