ffmafix_layer(wrapper/probe USES rewriter wrapper/process LINKS ${CMAKE_DL_LIBS})
