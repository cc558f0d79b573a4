# Runs four tests that each want a GPU: make -j4
LEASE = heddle run --sm 1.3 --memory 800MB --
TESTS = fft gemm scan sort

.PHONY: check $(TESTS)
check: $(TESTS)

$(TESTS): gpu-test
	$(LEASE) ./$< $@
