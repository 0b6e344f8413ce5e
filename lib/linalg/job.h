/* One call of a routine: its arguments, and the graph that it becomes. */
#ifndef SPLI_LINALG_JOB_H
#define SPLI_LINALG_JOB_H

#include "linalg/handle.h"
#include "linalg/number.h"

typedef struct spli_la_job spli_la_job;

/* A matrix of the caller's, as it is stored. */
typedef struct {
    void *at;
    int64_t rows, columns, ld;
} spli_operand;

typedef enum { SPLI_A, SPLI_B, SPLI_C, SPLI_OPERANDS } spli_operand_name;

typedef struct spli_la_method {
    void (*declare)(spli_la_job *job);
    /* LAPACK's info, once the factors and the panels' infos are on the host. NULL if it is always 0. */
    int (*find_info)(const spli_la_job *job);
    /* Last of all: where the run has met a NaN or an infinity, sets to NaN what would otherwise pass for a result.
     * NULL if nothing would. */
    void (*mark_nonfinite)(const spli_la_job *job);
    bool only_reads[SPLI_OPERANDS];
    bool is_automatic; /* its tasks use the caller's matrices themselves, and the planner adds the copies */
    const struct spli_la_method *last_resort; /* for where this one is refused; may be NULL */
} spli_la_method;

struct spli_la_job {
    /* The call. */
    spl_linalg *linalg;
    const char *routine;
    const spli_la_method *method;
    spli_type type;
    int64_t element_bytes;
    spli_operand operands[SPLI_OPERANDS];
    spli_operation op_a, op_b;
    bool upper, right, unit, hermitian;
    double complex alpha, beta;

    /* What this graph is declared for. */
    int64_t gpus;
    int64_t budget_bytes; /* on each */
    bool cpu_panels;
    bool streams_kept; /* no kept matrix is to stay whole */

    /* What declaring leaves. */
    spl_graph *graph;
    spl_status status;    /* a refusal that the graph knows nothing of */
    int64_t block, step;  /* the panels' width; the panel that tasks are named after */
    int64_t gpu;          /* that calls are tied to: see spli_la_deal() */
    double cpu_panels_us; /* what the panels would take on the CPU, wherever they are */
    double bulk_us;       /* of the updates that run beside the next panel, on an average GPU */
    bool weighs_cpu_panels;

    int info;
    bool stopped_by_info;
};

extern const spli_la_method spli_la_product, spli_la_cholesky, spli_la_lu, spli_la_qr, spli_la_least_squares;
extern const spli_la_method spli_la_rank_update, spli_la_triangular_solve, spli_la_solve_from_cholesky,
    spli_la_solve_from_lu, spli_la_apply_q, spli_la_form_q;

/* After a run of spli_la_lu. */
void spli_la_hand_out_pivots(const spli_la_job *job, int *ipiv);

/* Picks among the method's graphs, and runs it, or in a dry run keeps its plan. Sets `info`. */
spl_status spli_la_run(spli_la_job *job);

/* The first limit keeps planning to seconds. The second is for the graphs that release 0.1.0 made too, which must
 * still be accepted: those of gemm and potrf, and of other factorisations that fit whole. */
enum { SPLI_MOST_TASKS = 1 << 18, SPLI_MOST_TASKS_0_1 = 1 << 22 };

/* These refuse the job, and give false, if so many tasks are too many, or so many bytes exceed the budget. */
bool spli_la_allows_tasks(spli_la_job *job, double tasks, int most);
bool spli_la_allows_bytes(spli_la_job *job, double bytes);

/* The GPUs take numbered pieces of work in turn, as players take cards. The next calls belong to this piece. */
static inline void spli_la_deal(spli_la_job *job, int64_t piece)
{
    job->gpu = piece % job->gpus;
}

static inline int64_t spli_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t spli_most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* How many pieces of this size cover the length. */
static inline int64_t spli_pieces(int64_t length, int64_t piece)
{
    return (length + piece - 1) / piece;
}

#endif
