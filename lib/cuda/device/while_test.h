/* The kernel that ends each pass of a while node: spli_while_test(handle, const int32_t *flag, int64_t *left), on one
 * thread. It counts `left` down, and clears the node's condition if that or the flag is then 0. */
#ifndef SPLI_CUDA_DEVICE_WHILE_TEST_H
#define SPLI_CUDA_DEVICE_WHILE_TEST_H

#define SPLI_WHILE_TEST_NAME "spli_while_test"

/* From this compute capability on, the kernel may start beside the one before it, and itself waits for that one's end.
 * That saves a pass 0.6 us. */
enum { SPLI_EARLY_TEST_MAJOR = 9 };

extern const char spli_while_test_ptx[], spli_early_while_test_ptx[];

#endif
