#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <new>

#include "engine/data/config_error.h"
#include "engine/train_command.h"
#include "engine/training/summary.h"

namespace sweep::engine {
namespace {

constexpr int exit_failed = 1;
constexpr int exit_mistake = 2;

Config config_from(const std::string& text) {
  try {
    return parse_config(Json::parse(text));
  } catch (const Json::exception& error) {
    throw ConfigError("", "--config is not JSON: {}", error.what());
  }
}

int complain(int status, const std::string& message) {
  fmt::print(stderr, "sweep-engine: {}\n", message);
  return status;
}

int run_engine(int argc, char** argv) {
  CLI::App app("The trainer that `sweep run` starts for a sweep file's `engine:` block.");
  app.require_subcommand(1);
  std::string config;
  const auto add_command = [&](const std::string& name, const std::string& help) {
    CLI::App* command = app.add_subcommand(name, help);
    command->add_option("--config", config, "The `engine:` block, as JSON")->required();
    return command;
  };

  TrainOptions options;
  CLI::App* train = add_command("train", "Train one model");
  train->add_option("--weights", options.weights, "Start from this safetensors file");
  train->add_option("--save", options.save, "Write a checkpoint to this folder at the end");
  train->callback([&] { train_command(config_from(config), options); });

  CLI::App* check = add_command("check", "Print each layer's shape, the parameter count and the memory needed");
  check->callback([&] {
    const Config checked = config_from(config);
    fmt::print("{}", summarize(Plan(checked, describe_dataset(checked.data, checked.targets()))));
  });

  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_mistake;
  } catch (const ConfigError& error) {
    if (!check->parsed()) return complain(exit_mistake, fmt::format("engine{}: {}", error.pointer(), error.what()));
    // `sweep check` turns the pointer into a line and column.
    fmt::print(stderr, "{}\n", to_text({{"pointer", error.pointer()}, {"message", error.what()}}));
    return exit_mistake;
  } catch (const UserError& error) {
    return complain(exit_mistake, error.what());
  } catch (const OutOfMemory& error) {
    return complain(exit_failed, fmt::format("{}; a smaller model or batch_size needs less", error.what()));
  } catch (const std::bad_alloc&) {
    return complain(exit_failed, "out of memory; a smaller model or batch_size needs less");
  } catch (const std::exception& error) {
    return complain(exit_failed, error.what());
  }
}

}  // namespace
}  // namespace sweep::engine

int main(int argc, char** argv) { return sweep::engine::run_engine(argc, argv); }
