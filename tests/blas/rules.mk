# libstreamplan-blas is tested under unchanged programs. For the simulated driver they find a libstreamplan-linalg that
# has the stand-ins inside, in a folder of its own.
SIMULATED_LINALG := $(BUILD)/tests/blas/$(LINALG).so.$(ABI)
STANDIN_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(shell grep -L '^SUITE\b' tests/linalg/standins/*.c))
# The interpreter for which Debian's NumPy is installed.
SYSTEM_PYTHON ?= /usr/bin/python3

$(SIMULATED_LINALG): $(LINALG_OBJECTS) $(STANDIN_OBJECTS) $(BUILD)/obj/tests/blas/standin_driver.o \
                     $(BUILD)/libstreamplan.so $(BUILD)/tests/libsimcuda.so
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F),-z,defs,-rpath,'$$ORIGIN/..:$$ORIGIN/../..' $(filter %.o,$^) -L$(BUILD) \
	    -L$(BUILD)/tests -lstreamplan -lsimcuda $(LAPACK_LIBS) -lm -pthread -o $@

# Their calls of their own functions must be open to a preload, as a module's calls of its BLAS are.
$(BUILD)/tests/blas/own_blas.so $(BUILD)/tests/blas/own_blas_wide.so: tests/blas/own_blas.c
	@mkdir -p $(@D)
	$(LINK) $(DEFINES) $(WARNINGS) $(if $(findstring wide,$(@F)),-DWIDE) -fPIC -shared $< -o $@

$(BUILD)/tests/blas/linked $(BUILD)/tests/blas/linked-alone: $(BUILD)/obj/tests/blas/linked.o $(BUILD)/$(BLAS).so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lstreamplan-blas -Wl,--no-as-needed,--export-dynamic $(if $(findstring alone,$(@F)),,-llapack) -o $@

.PHONY: check-blas check-blas-asan check-blas-gpu blas-testers
BLAS_FIXTURES := $(addprefix $(BUILD)/tests/blas/,own_blas.so own_blas_wide.so linked linked-alone)
check-blas: $(SIMULATED_LINALG) $(BLAS_FIXTURES) blas-testers $(BUILD)/bench/dropin
check-blas: ## Run NumPy and netlib's testers over libstreamplan-blas
	@STREAMPLAN_BLAS=gpu STREAMPLAN_DRIVER=$(BUILD)/tests/libsimcuda.so LD_LIBRARY_PATH=$(BUILD)/tests/blas \
	    XDG_CACHE_HOME=$(abspath $(BUILD))/tests/blas $(BUILD)/bench/dropin --rounds 1 --size 100 large >$(BUILD)/bench/dropin.log
	@BUILD=$(BUILD) $(SYSTEM_PYTHON) -B tests/blas/programs.py
	@tests/blas/netlib.sh --simulated $(BUILD)

# For a build with AddressSanitizer. Python needs its runtime preloaded, and does not free all its memory.
BLAS_UNDER_ASAN := numpy_runs_on_the_gpu lapacke_agrees_with_its_own_library_in_every_form lapacke_keeps_its_errors \
                   matrices_large_enough_for_several_threads_are_copied_whole a_failure_on_the_gpu_never_loses_the_input
check-blas-asan: $(SIMULATED_LINALG) $(BUILD)/$(BLAS).so
	@BUILD=$(BUILD) ONLY='$(BLAS_UNDER_ASAN)' LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	    $(SYSTEM_PYTHON) -B tests/blas/programs.py

check-blas-gpu: blas blas-testers ## Run netlib's testers on a real GPU
	@tests/blas/netlib.sh $(BUILD)

# The testers, the reference libraries and what else they load, in one folder that can be taken to a machine that lacks them.
NETLIB := /usr/lib/$(shell uname -m)-linux-gnu
NETLIB_FILES = $(foreach p,s d c z,blas/xblat3$(p) blas/x$(p)cblat3 lapack/xlintst$(p)) blas/libblas.so.3 \
               lapack/liblapack.so.3 libtmglib.so.3 liblapacke.so.3 libjansson.so.4 libgfortran.so.5 \
               $(notdir $(wildcard $(NETLIB)/libquadmath.so.0))
blas-testers:
	@mkdir -p $(BUILD)/tests/netlib
	$(QUIET)cp -uL $(addprefix $(NETLIB)/,$(NETLIB_FILES)) $(BUILD)/tests/netlib

ifeq ($(HAS_LINALG),)
$(addprefix tidy/,$(wildcard lib/blas/*.c tests/blas/*.c)): ;
else
bench: $(BUILD)/bench/dropin
endif

# The benchmark is a program that knows only OpenBLAS.
$(BUILD)/bench/dropin: $(BUILD)/obj/tests/blas/dropin.o | blas
	@mkdir -p $(@D)
	$(LINK) $< -lopenblas -lm -o $@
