find_package(GTest REQUIRED)

rollcage_unit_tests(support)
rollcage_unit_tests(settings)
rollcage_unit_tests(formats)
include(formats/samples.cmake)
