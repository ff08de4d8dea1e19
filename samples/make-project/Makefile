# A project that knows nothing of ffmafix. Any one of these builds it without FFMA:
#   make NVCC=ffmafix-nvcc
#   make -f PREFIX/share/ffmafix/ffmafix.mk -f Makefile
#   PATH=PREFIX/libexec/ffmafix:$PATH make
NVCC := nvcc
ARCH ?= sm_80

interest: main.o interest.o
	$(NVCC) -arch=$(ARCH) $^ -o $@

%.o: %.cu
	$(NVCC) -arch=$(ARCH) -MMD -MP -c $< -o $@

main.o: interest.h

clean:
	$(RM) interest *.o *.d

.PHONY: clean
-include interest.d
