set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

protobuf_generate(
  OUT_VAR messages PROTOC_OUT_DIR ${generated}
  PROTOS gridsnip/v1/common.proto gridsnip/v1/ragged.proto gridsnip/v1/sample.proto
         gridsnip/v1/service.proto gridsnip/v1/sparse.proto gridsnip/v1/storage.proto)
protobuf_generate(
  OUT_VAR service PROTOC_OUT_DIR ${generated}
  PROTOS gridsnip/v1/service.proto
  LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)

gridsnip_library(proto
  SOURCES common.cc convert.cc convert_info.cc convert_ragged.cc convert_sparse.cc
          convert_storage.cc descriptor.cc pem.cc request_tensors.cc ${messages} ${service}
  PUBLIC gridsnip::core absl::time gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(gridsnip_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
