// Has the server at argv[1] cut the right column out of a 2 by 2 image.

#include <iostream>
#include <vector>

#include "gridsnip/client/borrow.h"
#include "gridsnip/client/client.h"

int main(int, char** argv) {
  using gridsnip::Tensor;
  const auto reply = gridsnip::Client(argv[1]).Sample({
      .sources = {{Tensor::Of<float>({2, 2, 1}, {1, 2, 3, 4}), gridsnip::Layout::kChannelsLast}},
      .kind = gridsnip::RegionKind::kBoxes,
      .regions = Tensor::Of<float>({1, 4}, {1, 0, 2, 2}),
  });
  std::cout << reply.status() << '\n';
  return reply.ok() && reply->output.Values<float>() == std::vector<float>{2, 4} ? 0 : 1;
}
