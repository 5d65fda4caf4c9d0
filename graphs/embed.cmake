# Compiles graphs/*.graph into the table tasks_builtin_graphs, and sets builtin_graphs_source to its C file.
file(GLOB graphs CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.graph)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${graphs})

set(rows "")
foreach(graph IN LISTS graphs)
  get_filename_component(name ${graph} NAME)
  file(READ ${graph} hex HEX)
  string(LENGTH "${hex}" digits)
  math(EXPR size "${digits} / 2")
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND rows "    {\"${name}\", \"${text}\", ${size}},\n")
endforeach()

set(builtin_graphs_source ${PROJECT_BINARY_DIR}/builtin_graphs.c)
file(CONFIGURE OUTPUT ${builtin_graphs_source} @ONLY
     CONTENT "#include \"flow/source.h\"\nconst flow_source tasks_builtin_graphs[] = {\n@rows@    {0},\n};\n")
