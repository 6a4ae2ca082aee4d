# Makes one string of the page, its style and its scripts, so that the command needs no file beside it.
#
# There is no chart library. Of those in conda-forge, D3 has stayed at version 5 since 2020, and Plotly would add
# megabytes to every page and notebook cell, for two charts.
set(scripts format.js widgets.js timeline.js flame.js sections.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})

file(READ page.css page_style)
set(page_script "")
foreach(script IN LISTS scripts)
  file(READ ${script} text)
  string(APPEND page_script "${text}\n")
endforeach()
file(READ page.html page)
string(CONFIGURE "${page}" page @ONLY)

file(CONFIGURE OUTPUT html_template.hpp @ONLY CONTENT [[
#pragma once

namespace tidemark::command {

inline constexpr const char* html_template = R"page(@page@)page";

}  // namespace tidemark::command
]])
target_include_directories(tidemark_reading SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
