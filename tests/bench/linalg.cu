// libstreamplan-linalg against copy, vendor call, copy: doubles, from and to pinned memory.
#include "linalg_problem.cuh"

constexpr int N = 16384, ROUNDS = 7;

static void print_plans()
{
    spl_linalg_desc desc = {};
    desc.report = stdout;
    desc.format = settings.steps ? SPL_TEXT : SPL_SUMMARY;
    desc.flags = SPL_LINALG_DRY_RUN;
    spl_linalg *linalg = create_linalg(desc);
    if (selected("gemm"))
        REQUIRE(spl_dgemm(linalg, 'N', 'N', N, N, N, 1, nullptr, N, nullptr, N, 1, nullptr, N));
    if (selected("potrf"))
        REQUIRE(spl_dpotrf(linalg, 'L', N, nullptr, N, nullptr));
    if (selected("getrf"))
        REQUIRE(spl_dgetrf(linalg, N, N, nullptr, N, nullptr, nullptr));
    if (selected("geqrf"))
        REQUIRE(spl_dgeqrf(linalg, N, N, nullptr, N, nullptr, nullptr));
    spl_linalg_destroy(linalg);
}

static int best_cublasxt_block(const Problem &problem, const Matrices &host)
{
    int best = 0;
    double best_ms = INFINITY;
    printf("# gemm cublasxt, ms:");
    for (int block : {8192, 2048, 4096, 5504, 8192}) { // the first is a warm-up
        const double ms = time_checked_ms(problem, {"cublasxt", host, [&] { problem.by_cublasxt(host, block); }});
        printf(" block %d %.1f;", block, ms);
        if (ms < best_ms)
            best = block, best_ms = ms;
    }
    printf(" best: %d\n", best);
    return best;
}

static void run_case(Routine routine, const Matrices &host, const Matrices &device)
{
    Problem problem(routine, N);
    problem.fill(host);
    problem.fill(device);
    spl_linalg *linalg = nullptr;
    const Work ours = [&] { problem.by_streamplan(linalg, host); };
    const double cold_ms =
        time_checked_ms(problem, {"streamplan-cold", host, [&] { linalg = create_linalg(), ours(); }});
    printf("%s\tstreamplan-cold\t%.4f\n", ROUTINE_NAMES[routine], cold_ms);

    std::vector<Entrant> entrants = {{"streamplan", host, ours},
                                     {"copy-call-copy", host, [&] { problem.copy_call_copy(host, device); }},
                                     {"resident", device, [&] { problem.call(device); }}};
    if (routine == GEMM) {
        const int block = best_cublasxt_block(problem, host);
        entrants.push_back({"cublasxt", host, [&, block] { problem.by_cublasxt(host, block); }});
    }
    if (routine == POTRF)
        entrants.push_back({"triangle", host, [&] { problem.copy_call_copy(host, device, true); }});
    race(ROUTINE_NAMES[routine], problem, entrants, ROUNDS);
    spl_linalg_destroy(linalg);
}

int main(int argc, char **argv)
{
    start(argc, argv, {"gemm", "potrf", "getrf", "geqrf"});
    if (settings.dry_run) {
        print_plans();
        return 0;
    }
    Matrices host = pinned_matrices(size_t(N) * N), device = device_matrices(size_t(N) * N);
    host.ld = device.ld = N;
    for (Routine routine : {GEMM, POTRF, GETRF, GEQRF})
        if (selected(ROUTINE_NAMES[routine]))
            run_case(routine, host, device);
}
