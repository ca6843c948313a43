// libFuzzer entry point: reads, reports and publishes a WSDL or policy. A NUL byte starts the next
// document, and imports are given those in turn.
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>

#include "policy/choice.h"
#include "policy/publish.h"
#include "policy/report.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rmproxy::policy;
  std::istringstream documents(std::string(data, data + size));
  const auto load = [&](const std::string&) {
    std::string document;
    std::getline(documents, document, '\0');
    return document;
  };
  const auto description = read_description("http://partner.example/service?wsdl", {load});
  if (!description || description->ports.empty()) return 0;

  const Port& port = description->ports.front();
  to_json(*description);
  summarise(port);
  if (const auto terms = choose(port, {}); terms && port.soap) {
    publish(*description, port, {"http://proxy.example/service", {*terms}});
  }
  return 0;
}
