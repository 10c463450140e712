#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/common.h"
#include "gridsnip/proto/convert.h"

namespace gridsnip::proto {

void Write(const CopyRequest& request, v1::CopyRequest& message) {
  if (const auto* image = std::get_if<EncodedImage>(&request.content)) {
    message.set_encoded_image(image->file);
    Write(request.image_options, *message.mutable_image_options());
  } else {
    Write(std::get<Tensor>(request.content), *message.mutable_tensor());
  }
  WriteResultPlace(request.result, message);
}

absl::StatusOr<CopyRequest> Read(const v1::CopyRequest& message) {
  CopyRequest request{.result = Read(message.result())};
  if (message.has_tensor()) {
    GRIDSNIP_ASSIGN_OR_RETURN(request.content, Read("tensor", message.tensor()));
  } else if (message.has_encoded_image()) {
    request.content = EncodedImage{message.encoded_image()};
  } else {
    return Invalid("content is unset; expected tensor or encoded_image");
  }
  GRIDSNIP_ASSIGN_OR_RETURN(request.image_options, Read(message.image_options()));
  return request;
}

void Write(const CopyReply& reply, v1::CopyResponse& message) {
  Write(reply.tensor, *message.mutable_tensor());
  Write(reply.stats, *message.mutable_stats());
}

absl::StatusOr<CopyReply> Read(const v1::CopyResponse& message) {
  CopyReply reply{.stats = Read(message.stats())};
  GRIDSNIP_ASSIGN_OR_RETURN(reply.tensor, Read("tensor", message.tensor()));
  return reply;
}

}  // namespace gridsnip::proto
