/* The kernel that ends each pass of a while node: spli_while_test(handle, const int32_t *flag, int64_t *left), on one
 * thread. It counts `left` down, and clears the node's condition if that or the flag is then 0. */
#ifndef SPLI_CUDA_DEVICE_WHILE_TEST_H
#define SPLI_CUDA_DEVICE_WHILE_TEST_H

#define SPLI_WHILE_TEST_NAME "spli_while_test"

extern const char spli_while_test_ptx[];

#endif
