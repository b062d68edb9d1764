# Real images of the kernels here, for the tests of the readers and of `rollcage check`.
set(samples ${CMAKE_BINARY_DIR}/samples)
file(MAKE_DIRECTORY ${samples})
add_custom_target(samples)
add_dependencies(formats_test samples)
function(rollcage_sample name file)
  set(source ${PROJECT_SOURCE_DIR}/tests/formats/${file})
  add_custom_command(OUTPUT ${samples}/${name} DEPENDS ${source}
                     COMMAND ${ROLLCAGE_CUDA_ROOT}/bin/nvcc ${ARGN} ${source} -o ${samples}/${name})
  target_sources(samples PRIVATE ${samples}/${name})
endfunction()

rollcage_sample(sample.ptx sample.cu -ptx -lineinfo -arch=sm_90)
rollcage_sample(sample.cubin sample.cu -cubin -arch=sm_90a)
rollcage_sample(lz4.fatbin sample.cu -fatbin -arch=compute_80 --compress-mode=speed)
rollcage_sample(zstd.fatbin sample.cu -fatbin -gencode arch=compute_100f,code=sm_100f
                -gencode arch=compute_90a,code=compute_90a)
rollcage_sample(counts.ptx counts.cu -ptx -arch=sm_90)
rollcage_sample(counts_debug.ptx counts.cu -ptx -G -arch=sm_90)
target_compile_definitions(formats_test PRIVATE SAMPLES="${samples}/")
