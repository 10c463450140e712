// gridsnip-load: puts a server under load, and checks its replies.
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/escaping.h"
#include "gridsnip/client/load/closed_loop.h"
#include "gridsnip/client/load/report.h"
#include "gridsnip/core/names.h"

namespace gridsnip::load {
namespace {

constexpr int kUsageError = 2;
constexpr int kMostClients = 4096;

constexpr char kExamples[] = R"(Examples:
  gridsnip-load
  gridsnip-load --scenario pages-jpeg --concurrency 32 --duration 30 --json result.json)";

constexpr auto kScenarios = EnumNames(Scenario{});

struct Arguments {
  LoadOptions load;
  std::vector<std::string> scenarios{kScenarios.begin(), kScenarios.end()};
  uint64_t seed = 1;
  std::string json;
};

void AddFlags(CLI::App& app, Arguments& arguments) {
  LoadOptions& load = arguments.load;
  const auto add_seconds = [&app](const char* flag, absl::Duration& target, const char* help) {
    const auto parse = [flag, &target](double seconds) {
      if (!(seconds > 0)) throw CLI::ValidationError(flag, "expected more than 0 seconds");
      target = absl::Seconds(seconds);
    };
    return app.add_option_function<double>(flag, parse, help)
        ->type_name("SECONDS")
        ->default_str(absl::StrCat(ToDoubleSeconds(target)));
  };
  app.add_option("--server", load.address, "Where to send the load")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--scenario", arguments.scenarios, "Runs these in turn (default: all)")
      ->delimiter(',')
      ->check(CLI::IsMember(arguments.scenarios))
      ->type_name("NAME");
  app.add_option("--concurrency", load.concurrency, "Clients, each with its own connection")
      ->check(CLI::Range(1, kMostClients).description(""))
      ->capture_default_str();
  const CLI::Option* duration = add_seconds("--duration", load.duration, "Of each scenario");
  app.add_option_function<int>(
         "--requests",
         [&load, duration](int requests) {
           load.requests = requests;
           if (duration->empty()) load.duration = absl::InfiniteDuration();
         },
         "Ends after this many, in place of the default duration")
      ->check(CLI::Range(1, INT_MAX).description(""));
  app.add_option("--warm-up", load.warm_up_requests, "Untimed requests by each client")
      ->check(CLI::Range(0, INT_MAX).description(""))
      ->capture_default_str();
  add_seconds("--deadline", load.call.timeout, "Of each request");
  app.add_option("--seed", arguments.seed, "Of the images and regions")->capture_default_str();
  app.add_option("--json", arguments.json, "Also writes the results here")->type_name("FILE");
}

absl::Status Run(const Arguments& arguments) {
  const LoadOptions& load = arguments.load;
  GRIDSNIP_ASSIGN_OR_RETURN(const ServerInfo info, Client(load.address).GetInfo(load.call));
  std::cout << absl::CHexEscape(absl::StrCat(load.address, ", on ", info.device)) << "\n"
            << TableHeader() << std::flush;
  absl::Status verdict;
  std::vector<Measurement> measurements;
  for (const std::string& name : arguments.scenarios) {
    GRIDSNIP_ASSIGN_OR_RETURN(const Scenario scenario, ParseName<Scenario>("--scenario", name));
    GRIDSNIP_ASSIGN_OR_RETURN(const auto exchanges, VerifyScenario(scenario, arguments.seed, load));
    GRIDSNIP_ASSIGN_OR_RETURN(Measurement measurement, RunClosedLoop(exchanges, load));
    measurement.scenario = name;
    std::cout << TableRow(measurement) << std::flush;
    if (!measurement.first_error.empty()) {
      verdict.Update(absl::UnknownError(absl::StrCat(name, ": ", measurement.first_error)));
    }
    measurements.push_back(std::move(measurement));
  }
  if (!arguments.json.empty() &&
      !(std::ofstream(arguments.json) << ToJson(measurements) << std::flush)) {
    verdict.Update(absl::ErrnoToStatus(errno, "cannot write " + arguments.json));
  }
  return verdict;
}

int Fail(int exit_status, std::string_view message) {
  std::cerr << "gridsnip-load: " << absl::Utf8SafeCHexEscape(message) << "\n";
  return exit_status;
}

int Main(int argc, char** argv) {
  CLI::App app("Puts a gridsnip-server under load, and checks every reply.", "gridsnip-load");
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(kExamples);
  Arguments arguments;
  AddFlags(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    return Fail(kUsageError, error.what());
  }
  const absl::Status status = Run(arguments);
  return status.ok() ? 0 : Fail(1, status.message());
}

}  // namespace
}  // namespace gridsnip::load

int main(int argc, char** argv) { return gridsnip::load::Main(argc, argv); }
