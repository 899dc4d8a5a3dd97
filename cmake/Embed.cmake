# Text that the program writes as it stands is kept in files of its own. Each becomes an array in a
# header: io/report/report.css is REPORT_CSS, in report.css.h.
foreach(path io/report/report.css io/report/report.js backends/sites/prelude.txt
             backends/sites/modules.v backends/concrete/runtime.py)
  set(file ${PROJECT_SOURCE_DIR}/${path})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} array)
  string(TOUPPER ${array} array)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.h
       CONTENT "static const char ${array}[] = \"${bytes}\";\n" @ONLY)
endforeach()
