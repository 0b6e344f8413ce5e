# libFuzzer targets for the readers. They get a build of their own, by clang and under the sanitizers.
FUZZ_CC ?= $(or $(shell command -v clang-19),clang)
FUZZ_RUNS ?= 30000
FUZZ_SEED ?= 1
FUZZ_CFLAGS := -O1 -g1 -Wno-enum-float-conversion -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

FUZZED_OBJECTS := $(call objects,$(addprefix lib/,base graph machine plan files report)) $(BUILD)/obj/lib/api/plan.o

$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/checks.o $(FUZZED_OBJECTS)
	$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

.PHONY: fuzz
fuzz: ## Fuzz the graph and machine readers; FUZZ_RUNS and FUZZ_SEED set how long and from where
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' \
	    $(BUILD)/fuzz/fuzz-graph $(BUILD)/fuzz/fuzz-machine
	@for kind in graph machine; do \
	    corpus=$(BUILD)/fuzz/corpus-$$kind; \
	    $(RM) -r $$corpus && mkdir $$corpus && cp tests/files/v1/$$kind*.json tests/fuzz/$$kind*.json $$corpus && \
	    $(BUILD)/fuzz/fuzz-$$kind -seed=$(FUZZ_SEED) -runs=$(FUZZ_RUNS) -mutate_depth=2 -timeout=20 \
	        -dict=tests/fuzz/json.dict -artifact_prefix=$(BUILD)/fuzz/ $$corpus >$$corpus.log 2>&1 || \
	        { tail -n 60 $$corpus.log; exit 1; }; \
	    echo "fuzz-$$kind: $$(tail -n 1 $$corpus.log)"; \
	done
