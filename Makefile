BUILD ?= build
CFLAGS ?= -O2 -g
CUDA_INCLUDE ?= $(dir $(shell command -v nvcc))../include
WARNINGS := -Wall -Wextra -Wconversion -Wshadow
COMPILE = $(CC) -std=c11 -D_GNU_SOURCE -fPIC -pthread $(WARNINGS) -Iinclude -Ilib -isystem $(CUDA_INCLUDE) -MMD -MP $(CFLAGS)
LIBS := -l:libjansson.a -ldl -lm -pthread

CORE := base graph machine plan files report cuda api
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1)) $(addsuffix /*/*.c,$(1))))

all: $(BUILD)/libstreamplan.a $(BUILD)/streamplan

$(BUILD)/obj/lib/%.o: lib/%.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	$(COMPILE) -Itests -c $< -o $@

$(BUILD)/libstreamplan.a: $(call objects,$(addprefix lib/,$(CORE)))
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/streamplan: $(call objects,lib/cli) $(BUILD)/libstreamplan.a
	$(CC) $(CFLAGS) $^ $(LIBS) -o $@

$(BUILD)/libtestsupport.a: $(call objects,tests/support)
	$(RM) $@ && $(AR) qcs $@ $^

.SECONDARY:
.SECONDEXPANSION:
$(BUILD)/tests/%-suite: $$(call objects,tests/$$*) $(BUILD)/libtestsupport.a $(BUILD)/libstreamplan.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $^ -lcheck_pic -l:libsubunit.a $(LIBS) -o $@

-include $(wildcard lib/*/rules.mk tests/*/rules.mk) $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
