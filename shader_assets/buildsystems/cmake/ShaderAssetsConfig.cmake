# shader_assets_add_library(<name> PROJECT <folder> [PROFILE <profile>] [DEFINES <macro>[=<value>]...]
#                           [TARGETS <env>...] [OUT <folder>] [CACHE <folder>] [JOBS <n>] [NO_GPUS])
#
# Makes <name> a static library of a project's shaders, with the generated headers on its include path.
# docs/reference/build-systems.md describes it, and ../cmake_library.py is its other half.

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "shader-assets needs CMake 3.21 or later, for depfiles with every generator")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# The hints lead from site-packages to the same environment's programs, on POSIX and on Windows.
find_program(SHADER_ASSETS_EXECUTABLE shader-assets
  HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../../Scripts"
  DOC "The shader-assets program"
  REQUIRED)

# Sets <variable> to a list in library.json, with <prefix> before each relative path. The further arguments
# lead to it.
function(_shader_assets_list variable state prefix)
  set(paths "")
  string(JSON count LENGTH "${state}" ${ARGN})
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    string(JSON path GET "${state}" ${ARGN} ${count})
    if(NOT IS_ABSOLUTE "${path}")
      set(path "${prefix}/${path}")
    endif()
    list(PREPEND paths "${path}")
  endwhile()
  set(${variable} "${paths}" PARENT_SCOPE)
endfunction()

# Sets <variable> to the generated headers. Profiles may differ in those, and a configuration must list exactly
# its own: Ninja reruns a step that lacks a byproduct, and sees too late that an unlisted one has changed.
function(_shader_assets_headers variable state out profile)
  _shader_assets_list(others "${state}" "${out}" headers "*")
  string(JSON count LENGTH "${state}" headers)
  set(headers "")
  set(is_named "")
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    string(JSON name MEMBER "${state}" headers ${count})
    if(NOT name STREQUAL "*")
      set(is_this "$<STREQUAL:$<LOWER_CASE:${profile}>,${name}>")
      string(APPEND is_named ",${is_this}")
      _shader_assets_list(own "${state}" "${out}" headers "${name}")
      foreach(header IN LISTS own)
        list(APPEND headers "$<${is_this}:${header}>")
      endforeach()
    endif()
  endwhile()
  foreach(header IN LISTS others)
    if(is_named)
      set(header "$<$<NOT:$<OR:0${is_named}>>:${header}>")
    endif()
    list(APPEND headers "${header}")
  endforeach()
  set(${variable} "${headers}" PARENT_SCOPE)
endfunction()

# Sets <variable> to one item for each pack among <files>, which list a pack once for each profile that has it.
function(_shader_assets_packs variable files)
  set(names "")
  foreach(file IN LISTS files)
    if(file MATCHES "([^/]+/[^/]+)\\.pack>?$")
      list(APPEND names "${CMAKE_MATCH_1}")
      string(APPEND "pack/${CMAKE_MATCH_1}" "${file}")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES names)
  set(packs "")
  foreach(name IN LISTS names)
    list(APPEND packs "${pack/${name}}")
  endforeach()
  set(${variable} "${packs}" PARENT_SCOPE)
endfunction()

# Links zstd, for a pack's reader: a target that the project has, or zstd's package, or the plain library.
function(_shader_assets_link_zstd name)
  foreach(attempt own package)
    foreach(zstd zstd::libzstd zstd::libzstd_shared zstd::libzstd_static libzstd_static libzstd_shared)
      if(TARGET ${zstd})
        target_link_libraries(${name} PRIVATE ${zstd})
        return()
      endif()
    endforeach()
    find_package(zstd CONFIG QUIET)
  endforeach()
  find_path(SHADER_ASSETS_ZSTD_INCLUDE zstd.h DOC "The folder of zstd.h")
  find_library(SHADER_ASSETS_ZSTD_LIBRARY NAMES zstd zstd_static libzstd libzstd_static DOC "The zstd library")
  if(NOT SHADER_ASSETS_ZSTD_INCLUDE OR NOT SHADER_ASSETS_ZSTD_LIBRARY)
    message(FATAL_ERROR "`cpp-pack` needs zstd, which was not found. Install it (libzstd-dev, or zstd in vcpkg "
                        "and Homebrew), or set SHADER_ASSETS_ZSTD_INCLUDE and SHADER_ASSETS_ZSTD_LIBRARY")
  endif()
  target_include_directories(${name} SYSTEM PRIVATE "${SHADER_ASSETS_ZSTD_INCLUDE}")
  target_link_libraries(${name} PRIVATE "${SHADER_ASSETS_ZSTD_LIBRARY}")
endfunction()

# Adds the target <name>_watch, unless the project has one of that name. Further arguments go to the command.
function(_shader_assets_add_watch name program folder)
  if(NOT TARGET ${name}_watch)
    add_custom_target(${name}_watch
      COMMAND "${program}" cmake watch ${ARGN} "${folder}" "--config=$<CONFIG>"
      COMMENT "Watching the shaders of ${name}"
      USES_TERMINAL
      VERBATIM)
  endif()
endfunction()

function(shader_assets_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_GPUS" "PROJECT;PROFILE;OUT;CACHE;JOBS" "TARGETS;DEFINES")
  # These two often come from variables, which may be empty.
  list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES PROFILE DEFINES)
  if(DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT DEFINED arg_PROJECT)
    message(FATAL_ERROR "usage: shader_assets_add_library(<name> PROJECT <folder> [PROFILE <profile>] "
                        "[DEFINES <macro>[=<value>]...] [TARGETS <env>...] [OUT <folder>] [CACHE <folder>] "
                        "[JOBS <n>] [NO_GPUS])")
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "shader_assets_add_library needs C++: add CXX to project(), or enable_language(CXX)")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.shaders")
  set(out "${folder}/out")
  if(DEFINED arg_OUT)
    cmake_path(ABSOLUTE_PATH arg_OUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE OUTPUT_VARIABLE out)
    string(REGEX REPLACE "(.)/$" "\\1" out "${out}")
  endif()
  if("${folder} ${out} ${arg_CACHE}" MATCHES "[;#$<>|\"\n]")
    message(FATAL_ERROR "CMake cannot generate into a path that holds `${CMAKE_MATCH_0}`; "
                        "choose another build folder, OUT or CACHE")
  endif()
  set(project "${arg_PROJECT}")
  if(NOT IS_ABSOLUTE "${project}")
    set(project "${CMAKE_CURRENT_SOURCE_DIR}/${project}")
  endif()

  set(options ${arg_TARGETS})
  list(TRANSFORM options PREPEND "--target=")
  if(DEFINED arg_JOBS)
    list(APPEND options "--jobs=${arg_JOBS}")
  endif()
  if(arg_NO_GPUS)
    list(APPEND options "--no-gpus")
  endif()
  if(DEFINED arg_CACHE)
    list(APPEND options "--cache=${arg_CACHE}")
  endif()
  execute_process(
    COMMAND "${SHADER_ASSETS_EXECUTABLE}" cmake configure "${folder}" "${project}" "--out=${out}" ${options}
            "--profile=${arg_PROFILE}" "--defines=${arg_DEFINES}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    ENCODING UTF8
    RESULT_VARIABLE status
    ERROR_VARIABLE errors)
  if(NOT status EQUAL 0)
    # Indented lines are shown as they are.
    string(REPLACE "\n" "\n " errors "${errors}")
    message(FATAL_ERROR "shader-assets cannot read the project ${project} (${status}):\n ${errors}")
  endif()

  # Generator expressions have values only once CMake generates, so a file takes those to the build.
  # Where that is for several configurations, each gets a folder of its own, and one in `out`.
  set(own "${folder}")
  set(evaluated "")
  set(is_multi_config FALSE)
  if("${arg_PROFILE} ${arg_DEFINES}" MATCHES "\\$<")
    get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
    if(is_multi_config)
      set(own "${folder}/configurations/$<CONFIG>")
      string(APPEND out "/$<CONFIG>")
    endif()
    file(GENERATE OUTPUT "${own}/evaluated.txt" CONTENT "$<CONFIG>\n${arg_PROFILE}\n${arg_DEFINES}")
    set(evaluated "$<OUTPUT_CONFIG:${own}/evaluated.txt>")
  endif()
  file(READ "${folder}/library.json" state)
  _shader_assets_headers(headers "${state}" "${out}" "${arg_PROFILE}")
  _shader_assets_list(units "${state}" "${own}" units)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/library.json")
  # This only saves time: a build that finds other headers than were listed changes library.json itself.
  if(EXISTS "${project}/shaders.toml" AND NOT project MATCHES "[][;#$|\"\\\n]")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${project}/shaders.toml")
  endif()

  set(form "")
  if(MSVC OR CMAKE_GENERATOR MATCHES "Visual Studio")
    set(form "--diagnostics=msvc")
  endif()
  set(forget "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # These generators add each depfile to the earlier ones, so a removed shader would be missed for ever.
    set(forget COMMAND "${CMAKE_COMMAND}" -E rm -f "CMakeFiles/${name}_build.dir/compiler_depend.internal")
  endif()
  if(CMAKE_GENERATOR MATCHES "Visual Studio" OR (is_multi_config AND CMAKE_CROSS_CONFIGS))
    # Only the time of a folder shows a new shader, and MSBuild takes a folder for a missing file (MSB8064).
    # CMake 3.25 crashes on a depfile for each configuration, if one Ninja file builds several of them.
    # So there is no depfile, and every build asks shader-assets.
    add_custom_target(${name}_build
      BYPRODUCTS ${headers} ${units}
      COMMAND "${SHADER_ASSETS_EXECUTABLE}" cmake build ${form} "${folder}" ${evaluated} --no-depfile
      COMMENT "Building the shaders of ${name}"
      VERBATIM)
  else()
    add_custom_command(
      OUTPUT "${own}/stamp"
      BYPRODUCTS ${headers} ${units}
      COMMAND "${SHADER_ASSETS_EXECUTABLE}" cmake build ${form} "${folder}" ${evaluated}
      ${forget}
      DEPENDS "${SHADER_ASSETS_EXECUTABLE}" "${folder}/library.json" ${evaluated}
      DEPFILE "${own}/stamp.d"
      COMMENT "Building the shaders of ${name}"
      VERBATIM)
    add_custom_target(${name}_build DEPENDS "${own}/stamp")
  endif()

  # This waits until the project has made all its own targets. EVAL gives the arguments their present values.
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL _shader_assets_add_watch ${name} [==[${SHADER_ASSETS_EXECUTABLE}]==] [==[${folder}]==] ${form})")

  add_library(${name} STATIC ${units} ${headers})
  add_dependencies(${name} ${name}_build)
  target_compile_features(${name} PUBLIC cxx_std_17)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${out}>")
  list(LENGTH arg_TARGETS count)
  if(count EQUAL 1)
    string(TOLOWER "${arg_TARGETS}" only)
    target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${out}/${only}>")
  endif()
  if(headers MATCHES "_pack\\.h>?(;|$)")
    _shader_assets_link_zstd(${name})
  endif()
  _shader_assets_packs(packs "${headers}")
  set(${name}_PACKS "${packs}" PARENT_SCOPE)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD OFF
    SHADER_ASSETS_OUT "${out}"
    _SHADER_ASSETS_PACKS "${packs}")
endfunction()

# shader_assets_copy_packs(<program> <library> [INSTALL <folder>])
#
# Keeps a copy of each of the library's packs beside the program, as <target>/<set>.pack, and installs them likewise.
function(shader_assets_copy_packs program library)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "INSTALL" "")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT TARGET "${program}"
     OR NOT TARGET "${library}_build")
    message(FATAL_ERROR "usage: shader_assets_copy_packs(<program> <library> [INSTALL <folder>]), "
                        "after add_executable(<program>) and shader_assets_add_library(<library>)")
  endif()
  get_property(packs TARGET ${library} PROPERTY _SHADER_ASSETS_PACKS)
  if(NOT packs)
    message(FATAL_ERROR "${library} has no pack to copy; add `cpp-pack` or `pack` to `emit` in shaders.toml")
  endif()
  set(script "")
  foreach(pack IN LISTS packs)
    string(REGEX MATCH "([^/]+)/([^/]+\\.pack)>?$" ignored "${pack}")
    set(beside "$<TARGET_FILE_DIR:${program}>/${CMAKE_MATCH_1}")
    # The path is empty in a configuration that lacks this pack.
    string(APPEND script "if(EXISTS [==[${pack}]==])\n"
      "  file(MAKE_DIRECTORY [==[${beside}]==])\n"
      "  file(COPY_FILE [==[${pack}]==] [==[${beside}/${CMAKE_MATCH_2}]==] ONLY_IF_DIFFERENT)\n"
      "endif()\n")
    if(DEFINED arg_INSTALL)
      install(FILES "${pack}" DESTINATION "${arg_INSTALL}/${CMAKE_MATCH_1}")
    endif()
  endforeach()
  # A POST_BUILD step would miss an edit that links nothing. A command that named the program's folder itself
  # would depend on the program, in a project with the old policy CMP0112.
  set(copier ${program}_${library}_packs)
  set(file "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${copier}-$<CONFIG>.cmake")
  file(GENERATE OUTPUT "${file}" CONTENT "cmake_policy(VERSION 3.21)\n${script}")
  add_custom_target(${copier}
    COMMAND "${CMAKE_COMMAND}" -P "$<OUTPUT_CONFIG:${file}>"
    COMMENT "Checking the packs beside ${program}"
    VERBATIM)
  add_dependencies(${copier} ${library}_build)
  add_dependencies(${program} ${copier})
endfunction()

cmake_policy(POP)
