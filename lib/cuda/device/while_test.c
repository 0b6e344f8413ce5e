/* A module apart from the gathering kernel's, so that a driver which cannot link cudaGraphSetConditional loses only
 * this one. The condition starts at 1 and stays so, which spares every pass but the last that call. */
#include "cuda/device/while_test.h"

#define WHILE_TEST_PTX(TARGET, WAIT)                                                                           \
    ".version 8.3\n"                                                                                           \
    ".target " TARGET "\n"                                                                                     \
    ".address_size 64\n"                                                                                       \
    ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"                          \
    ".visible .entry " SPLI_WHILE_TEST_NAME "(.param .u64 p_handle, .param .u64 p_flag, .param .u64 p_left)\n" \
    "{\n"                                                                                                      \
    "    .reg .pred %again;\n"                                                                                 \
    "    .reg .b32 %set;\n"                                                                                    \
    "    .reg .b64 %handle, %flag, %counter, %left;\n"                                                         \
    "    ld.param.u64 %handle, [p_handle];\n"                                                                  \
    "    ld.param.u64 %flag, [p_flag];\n"                                                                      \
    "    ld.param.u64 %counter, [p_left];\n"                                                                   \
    "    ld.global.u64 %left, [%counter];\n"                                                                   \
    "    sub.s64 %left, %left, 1;\n"                                                                           \
    "    st.global.u64 [%counter], %left;\n" WAIT "    ld.volatile.global.u32 %set, [%flag];\n"                \
    "    setp.ne.u32 %again, %set, 0;\n"                                                                       \
    "    setp.gt.and.s64 %again, %left, 0, %again;\n"                                                          \
    "    @%again ret;\n"                                                                                       \
    "    {\n"                                                                                                  \
    "        .param .b64 handle;\n"                                                                            \
    "        .param .b32 value;\n"                                                                             \
    "        st.param.b64 [handle], %handle;\n"                                                                \
    "        st.param.b32 [value], 0;\n"                                                                       \
    "        call cudaGraphSetConditional, (handle, value);\n"                                                 \
    "    }\n"                                                                                                  \
    "    ret;\n"                                                                                               \
    "}\n"

const char spli_while_test_ptx[] = WHILE_TEST_PTX("sm_50", "");
const char spli_early_while_test_ptx[] = WHILE_TEST_PTX("sm_90", "    griddepcontrol.wait;\n");
