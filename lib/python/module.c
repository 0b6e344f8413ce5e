/* The module streamplan._core. */
#include "python/handle.h"
#include "python/tables.h"

/* Debian compiles Jansson's static library for programs, so that it cannot reach a variable of libc from a shared
 * object. It uses just one, stdin, and only to name a file in messages that the library does not show. */
FILE *__wrap_stdin; /* NOLINT(misc-use-internal-linkage) */

#define CONSTANT(name)    \
    {                     \
#name, SPL_##name \
    }

static bool add_constants(PyObject *module)
{
    static const struct {
        const char *name;
        long value;
    } constants[] = {CONSTANT(PINNED),
                     CONSTANT(PAGEABLE),
                     CONSTANT(EXTERNAL),
                     CONSTANT(FIXED),
                     CONSTANT(AUTO),
                     CONSTANT(VERIFY),
                     CONSTANT(NO_REPLAY),
                     CONSTANT(NO_CACHE),
                     CONSTANT(MEMBER_OTHER),
                     CONSTANT(MEMBER_SIGNED),
                     CONSTANT(MEMBER_BOOL),
                     CONSTANT(MEMBER_UNSIGNED),
                     CONSTANT(MEMBER_FLOATING),
                     CONSTANT(FIGURE_SMS),
                     CONSTANT(FIGURE_GPUS),
                     CONSTANT(FIGURE_PEER_GB_PER_S),
                     CONSTANT(FIGURE_MEMORY_BYTES),
                     CONSTANT(FIGURE_GFLOPS),
                     CONSTANT(FIGURE_HALF_GFLOPS),
                     CONSTANT(FIGURE_DEVICE_GB_PER_S),
                     CONSTANT(FIGURE_H2D_GB_PER_S),
                     CONSTANT(FIGURE_D2H_GB_PER_S)};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value))
            return false;
    return !PyModule_AddStringConstant(module, "VERSION", spl_version());
}

static bool add_functions(PyObject *module)
{
    PyMethodDef *const tables[] = {splpy_argument_functions, splpy_context_functions, splpy_declare_functions,
                                   splpy_dlpack_functions,   splpy_memory_functions,  splpy_plan_functions,
                                   splpy_run_functions};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (PyModule_AddFunctions(module, tables[i]))
            return false;
    return true;
}

PyMODINIT_FUNC PyInit__core(void) /* NOLINT(misc-use-internal-linkage) */
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "streamplan._core", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(splpy_convert_init() && splpy_handle_init(module) && splpy_memory_init(module) &&
                    add_constants(module) && add_functions(module)))
        Py_CLEAR(module);
    return module;
}
