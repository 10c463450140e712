#include "gridsnip/client/load/scenario.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "gridsnip/client/load/array_problems.h"
#include "gridsnip/client/load/crop_problem.h"
#include "gridsnip/core/names.h"
#include "gridsnip/core/status_macros.h"

namespace gridsnip::load {
namespace {

constexpr size_t kFewestProblems = 4;

struct Crops {
  Size source;
  CropRecipe recipe;
};

struct Definition {
  int64_t regions;
  Storage inputs;
  std::variant<Crops, Problem (*)(int64_t, Random&)> work;
};

constexpr Crops kSmall = {{32, 32}, {RegionKind::kQuads, {8, 24}, {8, 24}, 0.05, {16, 16}}};
constexpr Crops kFaces = {{1080, 1920},
                          {RegionKind::kMatrices, {60, 250}, {60, 250}, 0.5, {112, 112}, true}};
constexpr Crops kPages = {{1754, 1240},
                          {RegionKind::kQuads, {100, 500}, {18, 40}, 0.05, {48, 320}}};

const Definition& DefinitionOf(Scenario scenario) {
  static constexpr std::array<Definition, EnumNames(Scenario{}).size()> kInOrder = {{
      {1, Storage::kResident, kSmall},
      {8, Storage::kResident, kFaces},
      {100, Storage::kInline, kPages},
      {100, Storage::kInline, kPages},
      {125, Storage::kInline, MakeBackwardProblem},
      {500, Storage::kInline, MakeRaggedProblem},
      {10'000, Storage::kInline, MakeRulebookProblem},
      {10'000, Storage::kResident, MakeSparseProblem},
  }};
  return kInOrder[static_cast<size_t>(scenario)];
}

absl::StatusOr<Problem> MakeProblem(Scenario scenario, const ScenarioOptions& options, size_t index,
                                    Random& random) {
  const int64_t regions = RegionCount(scenario, options);
  const auto& work = DefinitionOf(scenario).work;
  const auto* crops = std::get_if<Crops>(&work);
  if (crops == nullptr) return std::get<1>(work)(regions, random);
  const bool encoded = scenario == Scenario::kPagesJpeg;
  const std::vector<Picture>& given = options.pictures;
  GRIDSNIP_ASSIGN_OR_RETURN(const Picture picture, given.empty()
                                                       ? DrawPicture(crops->source, encoded, random)
                                                       : given[index % given.size()]);
  const SourceForm file =
      options.same_decoder ? SourceForm::kFile : SourceForm::kFileForOtherDecoder;
  return MakeCropProblem(crops->recipe, regions, picture, encoded ? file : SourceForm::kPixels,
                         random);
}

}  // namespace

int64_t RegionCount(Scenario scenario, const ScenarioOptions& options) {
  return options.regions.value_or(DefinitionOf(scenario).regions);
}

Storage InputStorage(Scenario scenario, std::optional<Storage> choice) {
  // The protocol has no place for a file in a shared buffer.
  if (scenario == Scenario::kPagesJpeg && choice == Storage::kShared) return Storage::kInline;
  return choice.value_or(DefinitionOf(scenario).inputs);
}

absl::StatusOr<std::vector<Problem>> MakeProblems(Scenario scenario,
                                                  const ScenarioOptions& options) {
  Random random(options.seed);
  std::vector<Problem> problems;
  for (size_t i = 0; i < std::max(kFewestProblems, options.pictures.size()); ++i) {
    GRIDSNIP_ASSIGN_OR_RETURN(Problem problem, MakeProblem(scenario, options, i, random));
    if (problem.name.empty()) problem.name = absl::StrCat(Name(scenario), " request ", i + 1);
    problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace gridsnip::load
