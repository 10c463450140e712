find_package(CLI11 2.6 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

gridsnip_library(command
  SOURCES
    arguments.cc change_type.cc contact_sheet.cc crops.cc files.cc folder_command.cc
    folder_listing.cc input_files.cc json_array.cc output_files.cc picture.cc progress_bar.cc
    ragged_command.cc report.cc sample_backward_command.cc sample_command.cc source_views.cc
    sparse_conv_command.cc
    text_fields.cc text_table.cc
  PUBLIC gridsnip::client
  PRIVATE gridsnip::codecs absl::int128 absl::str_format nlohmann_json::nlohmann_json)

add_executable(gridsnip array_flags.cc main.cc sample_flags.cc)
target_link_libraries(gridsnip PRIVATE gridsnip::command CLI11::CLI11)
target_compile_definitions(gridsnip PRIVATE GRIDSNIP_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes longer than compiling the rest of the command, and gains nothing.
target_compile_options(gridsnip PRIVATE -O0)
