/* A cost has two terms: the arithmetic at the rate of a large gemm, and a latency for each column, in which small
 * kernels follow one another. The latencies were fitted to cuBLAS and cuSOLVER 13.0 on an H100. */
#include "linalg/tasks.h"

#include <string.h>

#include "linalg/vendor.h"

#define GEMM_SHARE_OF_PEAK 0.83
#define CALL_US 10.0
#define GEMM_RAMP 110.0 /* reading and writing C takes as long as this much more inner size */
#define TRSM_COLUMN_US 0.41
#define TRSM_SLOWDOWN 3.0
#define POTRF_COLUMN_US 0.42
#define GETRF_COLUMN_US 3.0
#define GETRF_ELEMENT_US 1.25e-4
#define GEQRF_COLUMN_US 4.5
#define GEQRF_ELEMENT_US 9e-4
#define LARFT_COLUMN_US 0.4
#define SWAP_US 0.75
#define SWAP_ELEMENT_US 5.5e-5
#define HOST_SWAP_ELEMENT_US 2e-3
#define ADD_ELEMENT_US 1e-5
#define SUM_ELEMENT_US (ADD_ELEMENT_US / 3) /* one pass through memory, where adding makes three */
#define SHORT_ROWS 1000.0 /* a column of a panel so short has three quarters of the latency of a long one */
#define POTRF_WAITS 0.95
#define GETRF_WAITS 1.1
#define GEQRF_WAITS 0.4
#define PANEL_SLOWDOWN 2.0
#define HOST_BYTES_PER_US 2e3 /* one thread, on memory that is in no cache */
#define LONGEST_US 1e12
#define BULK_SHARE 0.55
#define URGENT_SHARE 0.11

enum { NAME_BYTES = 48, MOST_REGIONS = 4, MOST_HIDDEN_SLOWDOWN = 2 };

/* A complex product takes four real ones. */
static double real_flops(const spli_la_job *job, double flops)
{
    return spli_is_complex(job->type) ? 4 * flops : flops;
}

static double slowdown(const spli_la_job *job)
{
    return spli_is_single(job->type) ? 1 : job->linalg->desc.double_slowdown;
}

double spli_la_arithmetic_us(const spli_la_job *job, double flops)
{
    const double peak = 1e3 * spl_machine_figure(spli_la_machine(job->linalg), SPL_FIGURE_GFLOPS);
    return real_flops(job, flops) * slowdown(job) / (GEMM_SHARE_OF_PEAK * peak);
}

double spli_la_upload_us(const spli_la_job *job, double bytes)
{
    return bytes / (1e3 * spl_machine_figure(spli_la_machine(job->linalg), SPL_FIGURE_H2D_GB_PER_S));
}

/* A bulk task claims just over half of the SMs, which keeps it on the main stream and leaves room for four urgent ones.
 */
static spl_cost gpu_cost(spli_la_job *job, spli_role role, double us)
{
    if (role == SPLI_BULK)
        job->bulk_us += us / (double)job->gpus;
    const double sms = spl_machine_figure(spli_la_machine(job->linalg), SPL_FIGURE_SMS);
    return (spl_cost){.us = CALL_US + us, .sms = sms * (role == SPLI_BULK ? BULK_SHARE : URGENT_SHARE)};
}

/* Where arithmetic is slow, even a narrow update takes the whole GPU, and gains only by its place in the order. */
static spl_cost update_cost(spli_la_job *job, spli_role role, double us)
{
    return gpu_cost(job, slowdown(job) > MOST_HIDDEN_SLOWDOWN ? SPLI_BULK : role, us);
}

/* Matrices come before the other regions. On automatic buffers the task asks for their pitches, so that the planner may
 * pack tiles. Other matrices are padded, which packing would undo. */
static spl_task add_task(spli_la_job *job, bool on_host, spl_callback_desc desc, spli_shape shape,
                         const spl_arg *regions, size_t count)
{
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s %lld", desc.name, (long long)job->step);
    desc.name = name;
    desc.user = job->linalg;
    if (!on_host)
        desc.gpu = spl_on_gpu(job->gpu);
    desc.cost.us = fmin(desc.cost.us, LONGEST_US);
    shape.type = job->type;
    spl_arg args[1 + 2 * MOST_REGIONS];
    size_t used = 1;
    for (size_t i = 0; i < count && i < sizeof shape.pitches / sizeof *shape.pitches; i++) {
        shape.pitches[i] = regions[i].region.pitch;
        if (shape.pitches[i] && job->method->is_automatic)
            args[used++] =
                spl_typed_field(spl_pitch(regions[i].region), offsetof(spli_shape, pitches) + i * sizeof(int64_t),
                                sizeof(int64_t), SPL_MEMBER_SIGNED);
    }
    args[0] = spl_value(&shape, sizeof shape);
    memcpy(args + used, regions, count * sizeof *regions);
    return (on_host ? spl_host_add : spl_call_add)(job->graph, &desc, sizeof desc, args, used + count);
}

#define ADD_TASK(job, on_host, desc, shape, ...) \
    add_task(job, on_host, desc, shape, (spl_arg[]){__VA_ARGS__}, sizeof((spl_arg[]){__VA_ARGS__}) / sizeof(spl_arg))

static spl_arg in(spli_matrix matrix)
{
    return spl_in(spli_la_region(matrix));
}

static spl_arg inout(spli_matrix matrix)
{
    return spl_inout(spli_la_region(matrix));
}

static spl_arg scaled(double complex beta, spli_matrix matrix)
{
    return beta == 0 ? spl_out(spli_la_region(matrix)) : inout(matrix);
}

static double elements(spli_matrix matrix)
{
    return (double)matrix.rows * (double)matrix.columns;
}

/* What BLAS must do to the stored matrix. It cannot conjugate without transposing, and no algorithm asks it to. */
static spli_operation operation_of(spli_matrix matrix)
{
    if (!matrix.transposed)
        return SPLI_AS_IS;
    return matrix.conjugated ? SPLI_TRANSPOSE : SPLI_ADJOINT;
}

/* Where a result is a transposed view, BLAS gets the conjugate transpose of the whole equation. */
static double complex stored_factor(double complex factor, spli_matrix result)
{
    return result.transposed ? conj(factor) : factor;
}

static spli_shape stored_shape(spli_matrix matrix)
{
    const spli_matrix stored = spli_la_as_stored(matrix);
    return (spli_shape){.m = (int)stored.rows, .n = (int)stored.columns};
}

void spli_la_upload(spli_la_job *job, spli_matrix to, spli_matrix from)
{
    if (spli_la_is_empty(to))
        return;
    const bool turns = to.transposed != from.transposed;
    const spli_matrix landing = turns ? spli_la_device_matrix(job, "arriving", from) : to;
    spl_upload(job->graph, spli_la_region(landing), spli_la_region(from));
    if (turns)
        spli_la_accumulate(job, 1, landing, 0, to);
}

spl_task spli_la_download(spli_la_job *job, spli_matrix to, spli_matrix from)
{
    if (spli_la_is_empty(to))
        return (spl_task){0};
    if (to.transposed != from.transposed) {
        const spli_matrix turned = spli_la_device_matrix(job, "leaving", to);
        spli_la_accumulate(job, 1, from, 0, turned);
        from = turned;
    }
    return spl_download(job->graph, spli_la_region(to), spli_la_region(from));
}

void spli_la_multiply(spli_la_job *job, spli_role role, double complex alpha, spli_matrix a, spli_matrix b,
                      double complex beta, spli_matrix c)
{
    if (spli_la_is_empty(a) || spli_la_is_empty(b))
        return;
    const spli_matrix left = c.transposed ? spli_la_transposed(b) : a, right = c.transposed ? spli_la_transposed(a) : b;
    const spl_region regions[] = {spli_la_region(left), spli_la_region(right)};
    const spli_shape shape = {.alpha = stored_factor(alpha, c),
                              .beta = stored_factor(beta, c),
                              .m = (int)left.rows,
                              .n = (int)right.columns,
                              .k = (int)left.columns,
                              .op_a = operation_of(left),
                              .op_b = operation_of(right),
                              .b_is_a = !memcmp(&regions[0], &regions[1], sizeof *regions)};
    const spl_cost cost =
        gpu_cost(job, role, spli_la_arithmetic_us(job, 2 * elements(c) * (shape.k + GEMM_RAMP / slowdown(job))));
    const spl_callback_desc desc = SPL_CALLBACK(spli_la_gemm, .name = "gemm", .cost = cost);
    /* The planner cannot pack a region that is passed twice. */
    if (shape.b_is_a)
        ADD_TASK(job, false, desc, shape, in(left), scaled(beta, c));
    else
        ADD_TASK(job, false, desc, shape, in(left), in(right), scaled(beta, c));
}

void spli_la_update_triangle(spli_la_job *job, spli_matrix a, double complex beta, spli_matrix c)
{
    const spli_shape shape = {.alpha = job->alpha,
                              .beta = beta,
                              .n = (int)a.rows,
                              .k = (int)a.columns,
                              .op_a = operation_of(a),
                              .upper = job->upper,
                              .hermitian = job->hermitian};
    const spl_cost cost =
        gpu_cost(job, SPLI_BULK, spli_la_arithmetic_us(job, elements(c) * (shape.k + GEMM_RAMP / slowdown(job))));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_syrk, .name = job->hermitian ? "herk" : "syrk", .cost = cost), shape,
             in(a), scaled(beta, c));
}

void spli_la_accumulate(spli_la_job *job, double complex alpha, spli_matrix a, double complex beta, spli_matrix c)
{
    spli_shape shape = stored_shape(c);
    shape.alpha = stored_factor(alpha, c);
    shape.beta = stored_factor(beta, c);
    shape.op_a = operation_of(spli_la_transposed_if(c.transposed, a));
    const spl_cost cost = gpu_cost(job, SPLI_URGENT, ADD_ELEMENT_US * elements(c));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_add, .name = "geam", .cost = cost), shape, in(a), scaled(beta, c));
}

spl_task spli_la_screen_columns(spli_la_job *job, spli_matrix a, void *results)
{
    spli_shape shape = stored_shape(a);
    shape.results = results;
    const spl_cost cost = gpu_cost(job, SPLI_URGENT, SUM_ELEMENT_US * elements(a));
    return ADD_TASK(job, false, SPL_CALLBACK(spli_la_screen, .name = "gemv", .cost = cost), shape, in(a));
}

void spli_la_solve(spli_la_job *job, spli_role role, spli_matrix t, spli_triangle triangle, spli_matrix b)
{
    spli_la_solve_scaled(job, role, 1, t, triangle, b);
}

void spli_la_solve_scaled(spli_la_job *job, spli_role role, double complex alpha, spli_matrix t, spli_triangle triangle,
                          spli_matrix b)
{
    if (spli_la_is_empty(b))
        return;
    spli_shape shape = stored_shape(b);
    shape.right = b.transposed;
    shape.alpha = stored_factor(alpha, b);
    shape.op_a = operation_of(spli_la_transposed_if(b.transposed, t));
    shape.upper = spli_is_upper(triangle) != t.transposed;
    shape.unit = triangle == SPLI_UNIT_LOWER || triangle == SPLI_UNIT_UPPER;
    const double us = (double)t.rows * (TRSM_COLUMN_US + TRSM_SLOWDOWN * spli_la_arithmetic_us(job, elements(b)));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_trsm, .name = "trsm", .cost = update_cost(job, role, us)), shape, in(t),
             inout(b));
}

void spli_la_swap_rows(spli_la_job *job, spli_matrix a, spl_region pivots)
{
    if (spli_la_is_empty(a))
        return;
    spli_shape shape = stored_shape(a);
    shape.k = (int)(pivots.bytes / (int64_t)sizeof(int));
    const spl_cost cost = gpu_cost(job, SPLI_URGENT, shape.k * (SWAP_US + SWAP_ELEMENT_US * shape.n));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_laswp, .name = "laswp", .cost = cost), shape, inout(a), spl_in(pivots));
}

void spli_la_swap_rows_on_host(spli_la_job *job, spli_matrix a, spl_region pivots)
{
    spli_shape shape = stored_shape(a);
    shape.k = (int)(pivots.bytes / (int64_t)sizeof(int));
    const spl_cost cost = {.us = 1 + HOST_SWAP_ELEMENT_US * shape.k * shape.n};
    ADD_TASK(job, true, SPL_CALLBACK(spli_la_host_laswp, .name = "laswp", .cost = cost), shape, inout(a),
             spl_in(pivots));
}

bool spli_la_gpu_swaps_faster(int64_t columns)
{
    return SWAP_US + SWAP_ELEMENT_US * (double)columns < HOST_SWAP_ELEMENT_US * (double)columns;
}

spli_matrix spli_la_join_reflectors(spli_la_job *job, spli_matrix v, spl_region tau)
{
    const spli_matrix t = spli_la_shared_matrix(job, "T", spli_la_block(v, 0, 0, v.columns, v.columns));
    const spli_shape shape = {.m = (int)v.rows, .k = (int)v.columns};
    const spl_cost cost =
        gpu_cost(job, SPLI_URGENT, shape.k * (LARFT_COLUMN_US + spli_la_arithmetic_us(job, elements(v))));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_larft, .name = "larft", .cost = cost), shape, in(v), scaled(0, t),
             spl_in(tau));
    return t;
}

void spli_la_reflect(spli_la_job *job, spli_role role, spli_matrix v, spli_matrix t, spli_matrix c)
{
    if (spli_la_is_empty(c))
        return;
    const spli_shape shape = {.m = (int)v.rows,
                              .skipped = (int)(c.rows - v.rows),
                              .right = c.transposed,
                              .n = (int)c.columns,
                              .k = (int)v.columns,
                              .op_a = operation_of(t)};
    const spl_region work =
        spl_buffer(job->graph, .name = "V'C", .bytes = (size_t)(2 * v.columns * c.columns * job->element_bytes));
    const spl_cost cost = gpu_cost(
        job, role, spli_la_arithmetic_us(job, 4.0 * shape.m * shape.n * (shape.k + GEMM_RAMP / 2 / slowdown(job))));
    ADD_TASK(job, false, SPL_CALLBACK(spli_la_larfb, .name = "larfb", .cost = cost), shape, in(v), in(t), inout(c),
             spl_out(work));
}

/* A panel is many small kernels in a row, and each waits for SMs that the updates beside it hold. So it takes longer by
 * `waits` times their time. With 3 ms of its own, 5 ms of updates and 0.4, both end after 5 ms; with 1, after 8. */
static spl_cost panel_cost(spli_la_job *job, double flops, double latency_us, double waits)
{
    const double cpu_us =
        real_flops(job, flops) / (1e3 * job->linalg->desc.cpu_gflops * (spli_is_single(job->type) ? 2 : 1));
    job->cpu_panels_us += cpu_us;
    if (job->cpu_panels)
        return (spl_cost){.us = CALL_US + cpu_us};
    /* Where arithmetic is slow, a panel is no longer free beside the updates. */
    const double busy_us = PANEL_SLOWDOWN * spli_la_arithmetic_us(job, flops);
    const bool is_bulk = busy_us > latency_us;
    const double waiting_us = is_bulk ? 0 : waits * job->bulk_us;
    const spl_cost cost = gpu_cost(job, is_bulk ? SPLI_BULK : SPLI_URGENT, latency_us + busy_us + waiting_us);
    job->bulk_us = 0;
    return cost;
}

/* Each of the panel's steps works on the rows that are left: this many elements in all. */
static double swept_elements(spli_matrix a)
{
    const double steps = (double)spli_least(a.rows, a.columns);
    return steps * ((double)a.rows - steps / 2);
}

static double columns_us(spli_matrix a, double column_us)
{
    const double rows = (double)spli_most(a.rows, a.columns);
    return column_us * (double)spli_least(a.rows, a.columns) * (rows + SHORT_ROWS / 2) / (rows + SHORT_ROWS);
}

static double lu_flops(spli_matrix a)
{
    const double steps = (double)spli_least(a.rows, a.columns);
    return steps * (elements(a) - steps * steps / 3);
}

void spli_la_cholesky_panel(spli_la_job *job, spli_matrix a, spl_region info)
{
    spli_shape shape = stored_shape(a);
    shape.upper = a.transposed;
    const spl_cost cost = panel_cost(job, lu_flops(a) / 2, POTRF_COLUMN_US * shape.n, POTRF_WAITS);
    const spl_callback_desc desc = job->cpu_panels ? SPL_CALLBACK(spli_la_host_potrf, .name = "potrf", .cost = cost)
                                                   : SPL_CALLBACK(spli_la_potrf, .name = "potrf", .cost = cost);
    ADD_TASK(job, job->cpu_panels, desc, shape, inout(a), spl_out(info));
}

spl_task spli_la_lu_panel(spli_la_job *job, spli_matrix a, spl_region pivots, spl_region info)
{
    spli_shape shape = stored_shape(a);
    shape.end_column = (int)(job->step * job->block + a.columns);
    const double latency_us = columns_us(a, GETRF_COLUMN_US) + GETRF_ELEMENT_US * swept_elements(a);
    const spl_cost cost = panel_cost(job, lu_flops(a), latency_us, GETRF_WAITS);
    const spl_callback_desc desc = job->cpu_panels ? SPL_CALLBACK(spli_la_host_getrf, .name = "getrf", .cost = cost)
                                                   : SPL_CALLBACK(spli_la_getrf, .name = "getrf", .cost = cost);
    return ADD_TASK(job, job->cpu_panels, desc, shape, inout(a), spl_out(pivots), spl_out(info));
}

void spli_la_qr_panel(spli_la_job *job, spli_matrix a, spl_region tau)
{
    spli_shape shape = stored_shape(a);
    shape.op_a = operation_of(a);
    const double latency_us = columns_us(a, GEQRF_COLUMN_US) + GEQRF_ELEMENT_US * swept_elements(a);
    const spl_cost cost = panel_cost(job, 2 * lu_flops(a), latency_us, GEQRF_WAITS);
    const spl_callback_desc desc = job->cpu_panels ? SPL_CALLBACK(spli_la_host_geqrf, .name = "geqrf", .cost = cost)
                                                   : SPL_CALLBACK(spli_la_geqrf, .name = "geqrf", .cost = cost);
    ADD_TASK(job, job->cpu_panels, desc, shape, inout(a), spl_out(tau));
}

void spli_la_copy_triangle(spli_la_job *job, spli_matrix to, spli_matrix from)
{
    const spli_shape shape = {.n = (int)to.rows, .upper = to.transposed};
    const spl_cost cost = {.us = 1 + elements(to) * (double)job->element_bytes / 2 / HOST_BYTES_PER_US};
    ADD_TASK(job, true, SPL_CALLBACK(spli_la_host_triangle, .name = "triangle", .cost = cost), shape, in(from),
             inout(to));
}
