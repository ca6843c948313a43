// A scratch folder to write configurations in, and ways to look at the result.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "proxy/config/config.h"

namespace rmproxy::config {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// Lines 1 to 3 of many a test's file.
inline const std::string orders =
    "[endpoint.orders]\npath = '/orders'\ntarget = 'http://127.0.0.1:9000/orders'\n";
inline const std::string policy_table = "[endpoint.orders.policy]\n";

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() {
    std::string name = testing::TempDir() + "rmproxy-été XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    folder = name;
  }
  ~ConfigTest() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << content;
    return folder / name;
  }

  Configuration load(const std::string& text, const LoadOptions& how = {}) const {
    Result<Configuration> loaded = load_file(write("proxy.toml", text), how);
    if (!loaded) throw std::runtime_error(loaded.error().message);
    return *loaded;
  }

  core::EndpointSettings endpoint(const std::string& text) const {
    return *load(text).options.core.endpoints.at(0);
  }

  std::string error(const std::string& text) const {
    const Result<Configuration> loaded = load_file(write("proxy.toml", text));
    return loaded ? "no error" : loaded.error().message;
  }

  static core::ShownSetting shown(const core::EndpointSettings& settings, const std::string& name) {
    const auto setting = std::ranges::find(settings.shown, name, &core::ShownSetting::name);
    return setting == settings.shown.end() ? core::ShownSetting{} : *setting;
  }

  std::filesystem::path folder;
};

}  // namespace rmproxy::config
