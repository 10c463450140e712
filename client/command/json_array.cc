#include "gridsnip/client/command/json_array.h"

#include <utility>
#include <vector>

#include "gridsnip/core/status_macros.h"
#include "nlohmann/json.hpp"

namespace gridsnip::command {
namespace {

using Json = nlohmann::json;

// The message starts with the element's indices, such as "[3][1]".
absl::Status Flatten(const Json& element, absl::Span<const int64_t> shape,
                     std::vector<double>& values) {
  if (shape.empty()) {
    if (!element.is_number()) {
      return Invalid(" is a JSON ", element.type_name(), "; expected a number");
    }
    values.push_back(element.get<double>());
    return absl::OkStatus();
  }
  if (!element.is_array() || std::cmp_not_equal(element.size(), shape[0])) {
    return Invalid(" is not an array of ", shape[0], " elements, as the first of its depth is");
  }
  for (size_t i = 0; i < element.size(); ++i) {
    const absl::Status status = Flatten(element[i], shape.subspan(1), values);
    if (!status.ok()) return Invalid("[", i, "]", status.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ParseJsonArray(std::string_view text) {
  constexpr size_t kMostDimensions = 8;
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    // Without the library's own code for it, which comes first.
    const std::string_view message = error.what();
    return Invalid(message.substr(message.find(' ') + 1));
  }
  if (!json.is_array()) return Invalid("the JSON is not an array; expected arrays of numbers");
  Shape shape;
  for (const Json* first = &json; first->is_array() && shape.size() < kMostDimensions;
       first = &first->front()) {
    shape.push_back(std::ssize(*first));
    if (first->empty()) break;
  }
  std::vector<double> values;
  if (const absl::Status status = Flatten(json, shape, values); !status.ok()) {
    return Invalid("element ", status.message());
  }
  return Tensor::Of(std::move(shape), std::move(values));
}

}  // namespace gridsnip::command
