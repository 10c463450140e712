#pragma once

#include <cstdint>
#include <optional>

#include "gridsnip/core/tensor.h"

namespace gridsnip::server {

// Makes a reply's large tensors, in the place that the request asked for.
class Results {
 public:
  // What a job will ask for, known before it runs.
  struct Needs {
    int64_t parts = 1;
    // Of the one tensor that `Adopt` gets.
    std::optional<int64_t> adopted_bytes;
  };

  virtual ~Results() = default;

  // A part of the job's output. `rulebook_inputs` is for a rulebook, as in `Stored`.
  virtual Tensor Part(ElementType type, Shape shape, int64_t offset = 0,
                      std::optional<int64_t> rulebook_inputs = {}) = 0;
  // What the host has made.
  virtual Tensor Adopt(const Tensor& tensor) = 0;
};

}  // namespace gridsnip::server
