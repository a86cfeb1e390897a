cmake_minimum_required(VERSION 3.21)
project(renderer CXX)

find_package(Vulkan REQUIRED)
find_program(SHADER_ASSETS_EXECUTABLE shader-assets REQUIRED)
execute_process(COMMAND "${SHADER_ASSETS_EXECUTABLE}" cmake
                OUTPUT_VARIABLE ShaderAssets_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(ShaderAssets CONFIG REQUIRED)

shader_assets_add_library(shaders PROJECT ../../../shaders TARGETS vulkan1.3)

add_executable(renderer main.cpp)
target_link_libraries(renderer PRIVATE shaders Vulkan::Vulkan)
# Where the reloader finds the rebuilt modules.
target_compile_definitions(renderer PRIVATE
  "SHADERS_OUT=\"$<GENEX_EVAL:$<TARGET_PROPERTY:shaders,SHADER_ASSETS_OUT>>\"")
