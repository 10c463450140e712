if(GRIDSNIP_CUDA)
  add_library(gpu_peers MODULE gpu_peers.cu)
  target_link_libraries(gpu_peers PRIVATE CUDA::cudart_static CUDA::nppig)
endif()
