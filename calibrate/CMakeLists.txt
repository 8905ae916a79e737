find_package(Eigen3 REQUIRED NO_MODULE)
find_package(pugixml REQUIRED)

gputwin_layer(calibrate gputwin_formats)
target_link_libraries(gputwin_calibrate PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> pugixml::pugixml)

add_executable(gputwin-measure measure/main.cpp)
target_link_libraries(gputwin-measure PRIVATE gputwin_calibrate gputwin_real CLI11::CLI11)
add_dependencies(hardware gputwin-measure)
