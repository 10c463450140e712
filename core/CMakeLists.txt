gridsnip_library(core
  SOURCES tensor.cc
  PUBLIC absl::cord absl::function_ref absl::span absl::status absl::statusor absl::strings)
