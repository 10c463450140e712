gridsnip_library(workspace
  SOURCES workspace.cc
  PUBLIC gridsnip::test_support)

gridsnip_test(command
  SOURCES array_commands_test.cc command_test.cc folder_test.cc input_files_test.cc
  LINK gridsnip::codecs gridsnip::command gridsnip::server_process gridsnip::workspace util)
add_dependencies(command_test gridsnip gridsnip-server)
