# Each .c file here is a benchmark for the CPU. Those in GPU_BENCHMARKS share the harness.
GPU_BENCHMARKS := order overhead copies tiles submit iterate resident
CPU_BENCHMARKS := $(patsubst tests/bench/%.c,%,$(wildcard tests/bench/*.c))

.PHONY: bench
bench: $(addprefix $(BUILD)/bench/,$(CPU_BENCHMARKS) $(GPU_BENCHMARKS)) ## Build the benchmarks; CCCL=DIR adds CUDASTF

$(addprefix $(BUILD)/bench/,$(CPU_BENCHMARKS)): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/libstreamplan.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

# Objects with and without CUDASTF are kept apart, and the programs are always linked anew, so that CCCL may change.
BENCH_OBJ := $(BUILD)/obj/tests/bench/$(CUDA_ARCH)
COMPILE_BENCH = $(COMPILE_CUDA)

$(BENCH_OBJ)/%.o: tests/bench/%.cu
	@mkdir -p $(@D)
	$(COMPILE_BENCH) -c $< -o $@

$(BENCH_OBJ)/%-cudastf.o: tests/bench/%.cu
	@mkdir -p $(@D)
	$(COMPILE_BENCH) -DWITH_CUDASTF -c $< -o $@

$(BENCH_OBJ)/cudastf.o: COMPILE_BENCH += -DWITH_CUDASTF -DNDEBUG --expt-relaxed-constexpr --extended-lambda -w \
                                         -I$(CCCL)/include/cccl

$(BUILD)/bench/%: $(BENCH_OBJ)/%.o $(BENCH_OBJ)/harness.o $(BUILD)/libstreamplan.a relink
	@mkdir -p $(@D)
	$(LINK_CUDA) $(filter %.o,$^) $(filter %.a,$^) $(CUDA_LIBS) -o $@

$(BUILD)/bench/order $(BUILD)/bench/submit: $(BENCH_OBJ)/jobs.o
$(BUILD)/bench/submit: $(BENCH_OBJ)/request.o $(BENCH_OBJ)/fresh.o
$(BUILD)/bench/resident: CUDA_LIBS += -lcublas $(FIND_VENDOR)

ifdef CCCL
$(addprefix $(BUILD)/bench/,order overhead submit): $(BUILD)/bench/%: $(BENCH_OBJ)/%-cudastf.o $(BENCH_OBJ)/cudastf.o \
                                                    $(BENCH_OBJ)/harness.o $(BUILD)/libstreamplan.a relink
	@mkdir -p $(@D)
	$(LINK_CUDA) $(filter %.o,$^) $(filter %.a,$^) $(CUDA_LIBS) -lcuda -o $@
endif

.PHONY: relink
