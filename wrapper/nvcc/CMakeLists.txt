ffmafix_layer(wrapper/nvcc
  USES rewriter rewriter/container rewriter/cubin rewriter/files rewriter/policy rewriter/ptx
       rewriter/report wrapper/probe wrapper/process)

add_executable(ffmafix-nvcc main.cpp)
target_link_libraries(ffmafix-nvcc PRIVATE ffmafix_wrapper_nvcc)
