$(BUILD)/obj/tests/interop/map.o tidy/tests/interop/map.c: INCLUDES += -Isamples
$(BUILD)/tests/interop-suite: $(BUILD)/obj/samples/pytorch/map.o

.PHONY: check-pytorch
check-pytorch: sample-pytorch ## Test the PyTorch extension; skips without PyTorch and a GPU
	PYTHONPATH=$(PYTORCH_SAMPLE) python3 tests/interop/check_pytorch.py
