// gridsnip-load: puts a server under load, and checks its replies.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "gridsnip/client/command/tls_flags.h"
#include "gridsnip/client/load/plot.h"
#include "gridsnip/client/load/report.h"
#include "gridsnip/client/load/sweep.h"
#include "gridsnip/core/names.h"

namespace gridsnip::load {
namespace {

constexpr int kUsageError = 2;
constexpr absl::Duration kLongest = absl::Hours(24);

constexpr char kExamples[] = R"(Examples:
  gridsnip-load
  gridsnip-load --scenario small --transport stream --clients 1,4,16,64 --plot small.svg
  gridsnip-load --scenario pages-jpeg --images scans/ --rate 50,100,200 --json result.json
  gridsnip-load --scenario faces --p99-limit 20ms)";

struct Arguments {
  SweepOptions sweep;
  std::vector<std::string> images;
  std::string json;
  std::string plot;
  bool progress = isatty(STDERR_FILENO) == 1;
};

// `names` are in the order of the target's enumerators.
template <typename Target>
CLI::Option* AddChoice(CLI::App& app, const char* flag, Target& target,
                       absl::Span<const std::string_view> names, const char* help) {
  const auto to_number = [words =
                              std::vector(names.begin(), names.end())](const std::string& word) {
    const auto found = std::ranges::find(words, word);
    if (found != words.end()) return absl::StrCat(found - words.begin());
    throw CLI::ValidationError(absl::StrCat(word, " is not one of ", absl::StrJoin(words, ", ")));
  };
  return app.add_option(flag, target, help)
      ->transform(to_number)
      ->type_name(absl::StrJoin(names, "|"));
}

// Unlike CLI::Range, it refuses NaN.
CLI::Validator Between(double least, double most) {
  const auto check = [=](const std::string& text) -> std::string {
    double value = 0;
    if (absl::SimpleAtod(text, &value) && value >= least && value <= most) return "";
    return absl::StrCat(text, " is not a number from ", least, " to ", most);
  };
  return {check, ""};
}

template <typename Target>
CLI::Option* AddTime(CLI::App& app, const char* flag, Target& target, absl::Duration least,
                     const char* help) {
  const auto parse = [=, &target](const std::string& text) {
    absl::Duration time;
    if (!(absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time)) ||
        time < least || time > kLongest) {
      throw CLI::ValidationError(flag, absl::StrCat(text, " is not a time from ", least, " to ",
                                                    kLongest, ", such as 0.5 or 20ms"));
    }
    target = time;
  };
  return app.add_option_function<std::string>(flag, parse, help)->type_name("SECONDS");
}

void AddTrafficFlags(CLI::App& app, Arguments& arguments) {
  SweepOptions& sweep = arguments.sweep;
  Route& route = sweep.run.route;
  app.option_defaults()->group("TRAFFIC");
  app.add_option("--server", route.address, "Where to send the load")
      ->type_name("HOST:PORT|unix:PATH")
      ->capture_default_str();
  AddChoice(app, "--scenario", sweep.scenarios, EnumNames(Scenario{}),
            "A list runs each in turn (default: the first four)")
      ->delimiter(',');
  app.add_option("--regions", sweep.scenario.regions, "In a request; or its rows, or its voxels")
      ->check(Between(1, 100'000));
  app.add_option("--images", arguments.images, "JPEG or PNG files, or folders of them, to cut from")
      ->type_name("PATH");
  AddChoice(app, "--transport", route.transport, EnumNames(Transport{}), "Default: unary");
  AddChoice(app, "--inputs", sweep.inputs, kStorageNames, "Default: the scenario's own");
  AddChoice(app, "--outputs", route.outputs, kStorageNames, "Default: inline");
  app.add_option("--seed", sweep.run.seed, "Of the inputs and the arrivals")->capture_default_str();
}

void AddLoadFlags(CLI::App& app, SweepOptions& sweep) {
  constexpr absl::Duration kInstant = absl::Microseconds(1);
  RunOptions& run = sweep.run;
  const auto text = [](absl::Duration time) { return absl::StrCat(ToDoubleSeconds(time)); };
  app.option_defaults()->group("LOAD");
  app.add_option("--clients", sweep.clients, "Each has its own connection; a list sweeps")
      ->delimiter(',')
      ->check(Between(1, 1024))
      ->default_str(absl::StrJoin(sweep.clients, ","));
  CLI::Option* rate =
      app.add_option("--rate", sweep.rates,
                     "Poisson arrivals a second, in all; a list sweeps (default: a closed loop)")
          ->delimiter(',')
          ->check(Between(0.001, 10'000'000));
  CLI::Option* limit = AddTime(app, "--p99-limit", sweep.p99_limit, kInstant,
                               "Searches for the highest rate that keeps p99 within this")
                           ->excludes(rate);
  app.add_option("--depth", run.depth,
                 "Most calls in flight for each client (default: 1; with a rate 64, or 4 if "
                 "outputs are shared)")
      ->check(Between(1, 1024));
  AddTime(app, "--seconds", run.length, kInstant, "Of each run")->default_str(text(run.length));
  app.add_option("--requests", run.requests,
                 "Ends each run after this many, in place of the default time")
      ->check(Between(1, 1e15))
      ->excludes(limit);
  AddTime(app, "--warm-up", run.warm_up, absl::ZeroDuration(), "Untimed load before each run")
      ->default_str(text(run.warm_up));
  AddTime(app, "--deadline", run.route.call.timeout, kInstant, "Of each call")
      ->default_str(text(run.route.call.timeout));
}

void AddResultFlags(CLI::App& app, Arguments& arguments) {
  app.option_defaults()->group("RESULTS");
  app.add_option("--verify-every", arguments.sweep.run.verify_every,
                 "Checks one reply in this many under load; 0 for none")
      ->check(Between(0, 1e9))
      ->capture_default_str();
  app.add_option("--json", arguments.json, "Writes the results")->type_name("FILE");
  app.add_option("--plot", arguments.plot, "Draws latency against throughput, as SVG")
      ->type_name("FILE");
  app.add_flag("--progress,!--no-progress", arguments.progress, "Default: on a terminal");
}

// What depends on several flags.
void Complete(const CLI::App& app, Arguments& arguments) {
  SweepOptions& sweep = arguments.sweep;
  for (const Scenario scenario : sweep.scenarios) {
    if (CallsSample(scenario)) continue;
    const std::string reason =
        absl::StrCat("is for scenarios that call Sample, which ", Name(scenario), " does not");
    if (sweep.run.route.transport == Transport::kStream) {
      throw CLI::ValidationError("--transport stream " + reason);
    }
    if (!arguments.images.empty()) throw CLI::ValidationError("--images " + reason);
  }
  if (app.count("--requests") > 0 && app.count("--seconds") == 0) sweep.run.length = kLongest;
  sweep.scenario.seed = sweep.run.seed;
  if (arguments.progress) {
    sweep.run.progress = [](std::string_view line) {
      std::cerr << "\r\033[K" << line << std::flush;
    };
  }
}

absl::Status Write(const std::string& path, std::string_view text, std::ios::openmode mode) {
  if (path.empty() || std::ofstream(path, mode) << text << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write " + path);
}

absl::Status Run(Arguments arguments) {
  GRIDSNIP_ASSIGN_OR_RETURN(arguments.sweep.scenario.pictures, ReadPictures(arguments.images));
  // So that a mistyped path does not cost a long sweep.
  GRIDSNIP_RETURN_IF_ERROR(Write(arguments.json, "", std::ios::app));
  GRIDSNIP_RETURN_IF_ERROR(Write(arguments.plot, "", std::ios::app));
  if (std::error_code unused; std::filesystem::equivalent(arguments.json, arguments.plot, unused)) {
    return Invalid("--json and --plot name the same file");
  }
  Results results;
  absl::Status status = Sweep(std::move(arguments.sweep), std::cout, results);
  if (results.runs.empty()) return status;
  status.Update(Write(arguments.json, ToJson(results), std::ios::trunc));
  status.Update(Write(arguments.plot, ToSvg(results), std::ios::trunc));
  return status;
}

int Fail(int exit_status, std::string_view message) {
  std::cerr << "gridsnip-load: " << absl::Utf8SafeCHexEscape(message) << "\n";
  return exit_status;
}

int Main(int argc, char** argv) {
  CLI::App app("Puts a gridsnip-server under load, and checks its replies.", "gridsnip-load");
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(kExamples);
  Arguments arguments;
  AddTrafficFlags(app, arguments);
  AddLoadFlags(app, arguments.sweep);
  AddResultFlags(app, arguments);
  command::TlsFlags tls;
  tls.AddTo(app);
  try {
    app.parse(argc, argv);
    arguments.sweep.run.route.tls = tls.Load();
    Complete(app, arguments);
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    return Fail(kUsageError, error.what());
  }
  const absl::Status status = Run(std::move(arguments));
  return status.ok() ? 0 : Fail(1, status.message());
}

}  // namespace
}  // namespace gridsnip::load

int main(int argc, char** argv) { return gridsnip::load::Main(argc, argv); }
