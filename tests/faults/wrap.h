/* Watches the allocations and threads of this program's own code, the library included, and fails one of them. */
#ifndef TESTS_FAULTS_WRAP_H
#define TESTS_FAULTS_WRAP_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { ALLOCATION, THREAD_CREATION, DRIVER_CALL } resource;

/* Starts watching. The nth use of the resource fails, once. libcheck allocates, so assert nothing until the end. */
void watch_begin(resource failing, int64_t nth);
const char *watch_failed(void); /* the name of the function that was made to fail, or NULL if none yet */
const char *watch_end(void);    /* NULL, or what was leaked */

#endif
