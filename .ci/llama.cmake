# The tests run only a tiny model on llama.cpp, so build the least of it, unoptimised.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF)
set(GGML_LLAMAFILE OFF)
set(CMAKE_C_FLAGS_RELEASE "-O0 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")

# As one unit the library compiles a minute sooner. Two files clash with the rest, and other versions may have more.
function(compile_as_one)
    get_target_property(folder llama SOURCE_DIR)
    file(GLOB sources ${folder}/*.cpp)
    set_property(SOURCE ${sources} TARGET_DIRECTORY llama PROPERTY SKIP_UNITY_BUILD_INCLUSION OFF)
    set_property(SOURCE ${folder}/llama-kv-cache-dsv4.cpp ${folder}/models/glm5-next.cpp
        TARGET_DIRECTORY llama PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    set_property(TARGET llama PROPERTY UNITY_BUILD_BATCH_SIZE 0)
endfunction()
if(PROJECT_NAME STREQUAL "llama_cpp" AND SKBUILD_PROJECT_VERSION VERSION_EQUAL 0.3.36)
    cmake_language(DEFER CALL compile_as_one)
endif()
