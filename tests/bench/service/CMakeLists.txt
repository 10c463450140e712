find_package(CLI11 2.6 CONFIG REQUIRED)
find_package(hdr_histogram CONFIG REQUIRED)

protobuf_generate(OUT_VAR messages PROTOS echo.proto)
protobuf_generate(
  OUT_VAR service PROTOS echo.proto
  LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
add_library(echo_proto STATIC ${messages} ${service})
target_include_directories(echo_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(echo_proto PUBLIC gRPC::grpc++ protobuf::libprotobuf)

add_executable(echo-server echo_server.cc)
target_link_libraries(echo-server PRIVATE echo_proto)
# The server's allocator.
if(NOT GRIDSNIP_SANITIZER)
  target_link_libraries(echo-server PRIVATE ${TCMALLOC_LIBRARY})
endif()

add_executable(replay-client replay_client.cc)
target_link_libraries(replay-client PRIVATE
  absl::check CLI11::CLI11 gRPC::grpc++ hdr_histogram::hdr_histogram nlohmann_json::nlohmann_json)

# For Python. Unlike generated code, descriptors suit any version of its protobuf package.
set(descriptors ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bench_protocols.binpb)
file(GLOB protocols CONFIGURE_DEPENDS *.proto ${PROJECT_SOURCE_DIR}/proto/gridsnip/v1/*.proto)
add_custom_command(
  OUTPUT ${descriptors} DEPENDS ${protocols}
  COMMAND protobuf::protoc --descriptor_set_out=${descriptors} --include_imports
          -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/proto ${protocols})
add_custom_target(service_peers ALL DEPENDS ${descriptors} echo-server replay-client)
