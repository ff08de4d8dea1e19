ffmafix_layer(wrapper/cuda LINKS ${CMAKE_DL_LIBS})
