#include "gridsnip/client/load/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace gridsnip::load {
namespace {

using Runs = std::vector<const Measurement*>;

// Of one panel, and of the area inside its axes.
constexpr int kWidth = 860;
constexpr int kHeight = 440;
constexpr double kLeft = 80;
constexpr double kRight = 640;
constexpr double kTop = 60;
constexpr double kBottom = 380;
constexpr double kLegend = 660;
constexpr double kLineHeight = 20;

// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array<std::string_view, 6> kColours = {"#0072b2", "#d55e00", "#009e73",
                                                      "#cc79a7", "#e69f00", "#56b4e9"};
constexpr std::string_view kSolid = "none";
constexpr std::string_view kDashed = "6 4";
constexpr std::string_view kDotted = "2 3";

std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(absl::CHexEscape(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string Text(double x, double y, std::string_view anchor, std::string_view text) {
  return absl::StrFormat("<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", x, y, anchor,
                         Escaped(text));
}

std::string Point(double x, double y) { return absl::StrFormat("%.1f,%.1f ", x, y); }

std::string Line(std::string_view points, std::string_view colour, std::string_view dashes) {
  return absl::StrFormat("<polyline points='%s' fill='none' stroke='%s' stroke-dasharray='%s'/>\n",
                         points, colour, dashes);
}

// Throughput is linear from 0. Latency is logarithmic, over whole decades.
class Axes {
 public:
  Axes(const Runs& runs, double limit_seconds) {
    double most_rate = 1;
    double least = limit_seconds > 0 ? limit_seconds : HUGE_VAL;
    double most = limit_seconds;
    for (const Measurement* run : runs) {
      most_rate = std::max(most_rate, run->requests_per_second);
      least = std::min(least, run->p50_seconds);
      most = std::max(most, run->p99_seconds);
    }
    step_ = std::pow(10, std::floor(std::log10(most_rate)));
    step_ /= most_rate < 2 * step_ ? 5 : most_rate < 5 * step_ ? 2 : 1;
    steps_ = static_cast<int>(most_rate / step_) + 1;
    first_decade_ = std::floor(Decade(least));
    last_decade_ = std::floor(Decade(most)) + 1;
  }

  [[nodiscard]] double X(double rate) const {
    return std::lerp(kLeft, kRight, rate / step_ / steps_);
  }
  [[nodiscard]] double Y(double seconds) const {
    return std::lerp(kBottom, kTop,
                     (Decade(seconds) - first_decade_) / (last_decade_ - first_decade_));
  }

  [[nodiscard]] std::string Draw() const {
    constexpr std::string_view kGrid = "#ddd";
    std::string svg =
        Text((kLeft + kRight) / 2, kBottom + 2 * kLineHeight, "middle", "replies a second") +
        Text(8, kTop - 14, "start", "latency, ms");
    for (int i = 0; i <= steps_; ++i) {
      const double x = X(i * step_);
      svg += Line(Point(x, kTop) + Point(x, kBottom), kGrid, kSolid);
      svg += Text(x, kBottom + kLineHeight, "middle", absl::StrCat(i * step_));
    }
    for (int decade = first_decade_; decade <= last_decade_; ++decade) {
      for (const int multiple : {1, 2, 5}) {
        if (decade == last_decade_ && multiple > 1) break;
        const double seconds = multiple * std::pow(10, decade);
        svg += Line(Point(kLeft, Y(seconds)) + Point(kRight, Y(seconds)), kGrid, kSolid);
        svg += Text(kLeft - 8, Y(seconds) + 4, "end", absl::StrCat(seconds * 1e3));
      }
    }
    return svg;
  }

 private:
  // The histograms count whole microseconds.
  static double Decade(double seconds) { return std::log10(std::max(seconds, 1e-6)); }

  double step_;
  int steps_;
  int first_decade_;
  int last_decade_;
};

std::string Curve(const Runs& runs, const Axes& axes, double Measurement::* latency,
                  std::string_view colour, std::string_view dashes) {
  std::string points;
  std::string dots;
  for (const Measurement* run : runs) {
    const double x = axes.X(run->requests_per_second);
    const double y = axes.Y(run->*latency);
    points += Point(x, y);
    absl::StrAppendFormat(&dots,
                          "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'>"
                          "<title>%d clients: %.1f/s, %.3f ms</title></circle>\n",
                          x, y, colour, run->clients, run->requests_per_second,
                          run->*latency * 1e3);
  }
  return Line(points, colour, dashes) + dots;
}

std::string Panel(Runs runs, const Results& results) {
  const double limit = results.searches.empty() ? 0 : results.searches[0].p99_limit_seconds;
  const Axes axes(runs, limit);
  const Measurement& first = *runs[0];
  std::string svg =
      axes.Draw() +
      Text(kLeft, kTop - 34, "start",
           absl::StrFormat("%s: %s, inputs %s, outputs %s, on %s", first.scenario, first.transport,
                           first.inputs, first.outputs, results.device));
  double legend_y = kTop;
  const auto add_legend = [&](std::string_view name, std::string_view colour,
                              std::string_view dashes) {
    svg += Line(Point(kLegend, legend_y) + Point(kLegend + 24, legend_y), colour, dashes);
    svg += Text(kLegend + 30, legend_y + 4, "start", name);
    legend_y += kLineHeight;
  };
  add_legend("p99", "black", kDashed);
  add_legend("p50", "black", kSolid);
  if (limit > 0) {
    add_legend("p99 limit", "black", kDotted);
    svg += Line(Point(kLeft, axes.Y(limit)) + Point(kRight, axes.Y(limit)), "black", kDotted);
  }
  // A closed loop's curve runs over the clients, and an open loop's over the rates.
  std::ranges::sort(runs, {}, [](const auto* run) { return std::pair(run->rate, run->clients); });
  std::map<int, Runs> curves;
  for (const Measurement* run : runs) curves[run->rate > 0 ? run->clients : 0].push_back(run);
  size_t drawn = 0;
  for (const auto& [clients, curve] : curves) {
    const std::string_view colour = kColours[drawn++ % kColours.size()];
    add_legend(clients > 0 ? absl::StrCat("open loop, ", clients, " clients") : "closed loop",
               colour, kSolid);
    svg += Curve(curve, axes, &Measurement::p50_seconds, colour, kSolid);
    svg += Curve(curve, axes, &Measurement::p99_seconds, colour, kDashed);
  }
  return svg;
}

}  // namespace

std::string ToSvg(const Results& results) {
  std::vector<Runs> panels;
  for (const Measurement& run : results.runs) {
    if (run.replies == 0) continue;
    if (panels.empty() || panels.back()[0]->scenario != run.scenario) panels.emplace_back();
    panels.back().push_back(&run);
  }
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
      "font-size='13'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
      kWidth, kHeight * std::max<size_t>(panels.size(), 1));
  for (size_t i = 0; i < panels.size(); ++i) {
    absl::StrAppendFormat(&svg, "<g transform='translate(0 %d)'>\n%s</g>\n", i * kHeight,
                          Panel(panels[i], results));
  }
  return svg + "</svg>\n";
}

}  // namespace gridsnip::load
