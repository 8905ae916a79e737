add_test(NAME Scripts.Layers COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)
