# For a real GPU, each tests/FOLDER/kernels.c is also compiled to PTX, which the suites load from beside themselves.
TEST_PTX := $(patsubst tests/%/kernels.c,$(BUILD)/tests/%.ptx,$(wildcard tests/*/kernels.c))

$(BUILD)/tests/%.ptx: tests/%/kernels.c $(wildcard tests/support/*.h tests/support/*/*.h) $$(wildcard tests/$$*/*.h)
	@mkdir -p $(@D)
	$(call step,NVCC,$<) $(NVCC) -std=c++17 -arch=$(CUDA_ARCH) -Iinclude -Itests -x cu -ptx $< -o $@

$(BUILD)/tests/libsplitcuda.so: $(BUILD)/obj/tests/split_driver.o
	$(LINK) -shared $^ -ldl -pthread -o $@

.PHONY: gpu-suites check-gpu check-sanitizer
gpu-suites: $$(SUITES) $(TEST_PTX) $(BUILD)/tests/libsplitcuda.so $(BUILD)/streamplan ## Build all that the tests need on a real GPU

check-gpu: gpu-suites ## Run the tests on a real GPU
	@$(SUITE_ENV) STREAMPLAN_TEST_GPU=1 .ci/run-suites $(SKIPPED_SUITES) $(SUITES)

check-sanitizer: gpu-suites ## Run the tests that reach the GPU under compute-sanitizer
	@$(SUITE_ENV) tests/support/sanitize.sh $(filter %/cuda-suite %/run-suite %/api-suite,$(SUITES)) \
	    $(addsuffix -gpu,$(filter %/linalg-suite,$(SUITES)))

SUITE_ENV += STREAMPLAN_TEST_PTXAS=$(if $(NVCC),$(wildcard $(TOOLKIT_INCLUDE)/../bin/ptxas))

# In these suites threads, locks, clocks and the count of cores go through random/scheduler.c.
SCHEDULED_SUITES := cuda-suite faults-suite linalg-suite linalg-suite-gpu run-suite
SCHEDULED_CALLS := pthread_create pthread_join pthread_mutex_lock pthread_mutex_unlock pthread_cond_wait \
                   pthread_cond_timedwait pthread_cond_signal pthread_cond_broadcast clock_gettime nanosleep \
                   sched_yield spli_usable_cores
$(SCHEDULED_SUITES:%=$(BUILD)/tests/%): private LIBS += $(SCHEDULED_CALLS:%=-Wl,--wrap=%)
# In the same suites timer.c corrects what the library has timed. Only the library refers to it, hence the -u.
$(SCHEDULED_SUITES:%=$(BUILD)/tests/%): private LIBS += -Wl,--wrap=spli_timer_read,-u,__wrap_spli_timer_read

# These passes take most of the suites' time, and ThreadSanitizer would slow them twentyfold for nothing: they write
# only to memory of their own call. That holds while they have no static variable, which check-unshared requires.
UNSHARED_OBJECTS := $(call objects,$(addprefix lib/plan/,depend order place tile verify)) $(BUILD)/obj/lib/base/sort.o
ifneq ($(findstring -fsanitize=thread,$(CFLAGS)),)
$(UNSHARED_OBJECTS): override CFLAGS += -fno-sanitize=thread
check: check-unshared
endif

.PHONY: check-unshared
check-unshared: $(UNSHARED_OBJECTS)
	@nm -A -f sysv $^ | awk -F '|' '$$7 ~ /^\.(data|bss)/ && $$7 !~ /^\.data\.rel\.ro/ { found = 1; \
	    print $$1 "is a static variable, so its file must leave UNSHARED_OBJECTS" } END { exit found || !NR }'
