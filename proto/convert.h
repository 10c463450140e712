// Between the wire's messages and the structs of calls.h. `Write` fills an empty message. `Read`
// gives INVALID_ARGUMENT, naming the field, for a message that its struct cannot hold or a tensor
// whose bytes disagree with its shape. Payloads are shared, never copied.
#pragma once

#include "absl/status/statusor.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/v1/ragged.pb.h"
#include "gridsnip/v1/sample.pb.h"
#include "gridsnip/v1/service.pb.h"
#include "gridsnip/v1/sparse.pb.h"
#include "gridsnip/v1/storage.pb.h"

namespace gridsnip::proto {

void Write(const SampleOptions& options, v1::SampleOptions& message);
absl::StatusOr<SampleOptions> Read(const v1::SampleOptions& message);

void Write(const ImageOptions& options, v1::ImageOptions& message);
absl::StatusOr<ImageOptions> Read(const v1::ImageOptions& message);

void Write(const SampleRequest& request, v1::SampleRequest& message);
absl::StatusOr<SampleRequest> Read(const v1::SampleRequest& message);

void Write(const SampleReply& reply, v1::SampleResponse& message);
absl::StatusOr<SampleReply> Read(const v1::SampleResponse& message);

void Write(const SampleBackwardRequest& request, v1::SampleBackwardRequest& message);
absl::StatusOr<SampleBackwardRequest> Read(const v1::SampleBackwardRequest& message);

void Write(const SampleBackwardReply& reply, v1::SampleBackwardResponse& message);
absl::StatusOr<SampleBackwardReply> Read(const v1::SampleBackwardResponse& message);

void Write(const RaggedToDenseRequest& request, v1::RaggedToDenseRequest& message);
absl::StatusOr<RaggedToDenseRequest> Read(const v1::RaggedToDenseRequest& message);

void Write(const RaggedToDenseReply& reply, v1::RaggedToDenseResponse& message);
absl::StatusOr<RaggedToDenseReply> Read(const v1::RaggedToDenseResponse& message);

void Write(const BuildRulebookRequest& request, v1::BuildRulebookRequest& message);
absl::StatusOr<BuildRulebookRequest> Read(const v1::BuildRulebookRequest& message);

void Write(const BuildRulebookReply& reply, v1::BuildRulebookResponse& message);
absl::StatusOr<BuildRulebookReply> Read(const v1::BuildRulebookResponse& message);

void Write(const SparseConvRequest& request, v1::SparseConvRequest& message);
absl::StatusOr<SparseConvRequest> Read(const v1::SparseConvRequest& message);

void Write(const SparseConvReply& reply, v1::SparseConvResponse& message);
absl::StatusOr<SparseConvReply> Read(const v1::SparseConvResponse& message);

void Write(const CopyRequest& request, v1::CopyRequest& message);
absl::StatusOr<CopyRequest> Read(const v1::CopyRequest& message);

void Write(const CopyReply& reply, v1::CopyResponse& message);
absl::StatusOr<CopyReply> Read(const v1::CopyResponse& message);

void Write(const ServerInfo& info, v1::GetInfoResponse& message);
ServerInfo Read(const v1::GetInfoResponse& message);

}  // namespace gridsnip::proto
