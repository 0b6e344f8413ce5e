// What the order of issue is worth: jobs of unlike shapes, and chains of kernels that each leave most SMs idle.
#include "cudastf.cuh"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

// ---- mixed-0 to mixed-4: twelve independent jobs of an upload, a kernel and a download

constexpr int JOBS = 12, SEEDS = 5, JOB_BLOCKS = 1056, JOB_THREADS = 256;
enum Stage { UP, COMPUTE, DOWN, STAGES };

// Reads every input and writes every output; the arithmetic between does not depend on their sizes.
static __global__ void digest(const float *in, size_t in_count, float *out, size_t out_count, int steps)
{
    const size_t thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    float sum = 0;
    for (size_t i = thread; i < in_count; i += threads)
        sum += in[i];
    const float result = grind(sum, steps);
    for (size_t i = thread; i < out_count; i += threads)
        out[i] = result;
}

struct Job {
    Transfer in, out;
    int steps;
    std::array<double, STAGES> alone_ms;

    void launch(const float *from, float *to, cudaStream_t on) const
    {
        digest<<<JOB_BLOCKS, JOB_THREADS, 0, on>>>(from, in.count, to, out.count, steps);
    }

    void issue(int stage, cudaStream_t on) const
    {
        if (stage == UP)
            upload(in.device, in.host, in.count * sizeof(float), on);
        else if (stage == COMPUTE)
            launch(in.device, out.device, on);
        else
            download(out.host, out.device, out.count * sizeof(float), on);
    }
};
using Jobs = std::vector<Job>;

// Four jobs are heavy in each stage, at 1 to 3 ms on an H200, and their other stages take a tenth of that.
// Seed 0 lists them by their heavy stage; the others shuffle them.
static Jobs draw_jobs(unsigned seed)
{
    std::mt19937 random(seed);
    Jobs jobs(JOBS);
    for (int index = 0; index < JOBS; index++) {
        double load[STAGES];
        for (int stage = 0; stage < STAGES; stage++)
            load[stage] = (stage == index * STAGES / JOBS ? 1.0 : 0.1) * (0.5 + random() % 1000 / 1000.0);
        jobs[index].in.count = size_t(load[UP] * 24 * MiB);
        jobs[index].steps = int(load[COMPUTE] * 200000);
        jobs[index].out.count = size_t(load[DOWN] * 24 * MiB);
    }
    if (seed)
        std::shuffle(jobs.begin(), jobs.end(), random);
    return jobs;
}

static size_t padded(size_t count)
{
    const size_t page = 4 * KiB / sizeof(float);
    return (count + page - 1) / page * page;
}

// Pinning is slow, so every seed's jobs lie in one pool for their inputs and one for their outputs.
static Transfer allocate_pool(Transfer Job::*side)
{
    size_t most = 0;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        size_t count = 0;
        for (const Job &job : draw_jobs(seed))
            count += padded((job.*side).count);
        most = std::max(most, count);
    }
    return {pinned<float>(most), on_device<float>(most), most};
}

static void lay_out(Jobs &jobs, Transfer Job::*side, const Transfer &pool)
{
    size_t used = 0;
    for (Job &job : jobs) {
        job.*side = {pool.host + used, pool.device + used, (job.*side).count};
        used += padded((job.*side).count);
    }
}

static void declare_jobs(spl_graph *graph, const Jobs &jobs)
{
    for (size_t index = 0; index < jobs.size(); index++) {
        const Job &job = jobs[index];
        const std::string in_name = "in" + std::to_string(index), out_name = "out" + std::to_string(index);
        const spl_region in =
            spl_buffer(graph, .name = in_name.c_str(), .bytes = job.in.count * sizeof(float), .host = job.in.host);
        const spl_region out =
            spl_buffer(graph, .name = out_name.c_str(), .bytes = job.out.count * sizeof(float), .host = job.out.host);
        spl_kernel_desc kernel = SPL_KERNEL(digest, .grid = spl_dim1(JOB_BLOCKS), .block = spl_dim1(JOB_THREADS));
        if (settings.given_costs)
            kernel.cost.us = job.alone_ms[COMPUTE] * 1000;
        spl_h2d(graph, in);
        spl_kernel(graph, kernel, spl_in(in), spl_size(job.in.count), spl_out(out), spl_size(job.out.count),
                   spl_int(job.steps));
        spl_d2h(graph, out);
    }
}

static Work round_robin(const Jobs &jobs, int streams)
{
    return [jobs, streams] {
        for (int index = 0; index < JOBS; index++)
            for (int stage = 0; stage < STAGES; stage++)
                jobs[index].issue(stage, stream(index % streams));
    };
}

// A stream for each stage holds every engine to the jobs' order.
static Work stream_for_each_stage(const Jobs &jobs)
{
    return [jobs] {
        for (const Job &job : jobs)
            for (int stage = 0; stage < STAGES; stage++) {
                if (stage)
                    follow(stage, stage - 1);
                job.issue(stage, stream(stage));
            }
    };
}

static double flow_shop_ms(const Jobs &jobs)
{
    std::array<double, STAGES> free_at = {};
    for (const Job &job : jobs) {
        double ready = 0;
        for (int stage = 0; stage < STAGES; stage++)
            ready = free_at[stage] = std::max(ready, free_at[stage]) + job.alone_ms[stage];
    }
    return free_at[DOWN];
}

// Moves one job at a time to another place, and keeps each move that loses nothing.
static Jobs best_order(Jobs jobs)
{
    std::mt19937 random;
    for (int attempt = 0; attempt < 50000; attempt++) {
        Jobs moved = jobs;
        const size_t a = random() % JOBS, b = random() % JOBS;
        const auto first = moved.begin() + std::min(a, b), last = moved.begin() + std::max(a, b);
        std::rotate(first, a < b ? first + 1 : last, last + 1);
        if (flow_shop_ms(moved) <= flow_shop_ms(jobs))
            jobs = moved;
    }
    return jobs;
}

static std::vector<PeerJob> peer_jobs(const Jobs &jobs)
{
    std::vector<PeerJob> peers;
    for (const Job &job : jobs)
        peers.push_back({job.in, job.out, [job](auto from, auto to, auto on) { job.launch(from, to, on); }});
    return peers;
}

static void mixed(const std::string &name, unsigned seed)
{
    static const Transfer inputs = allocate_pool(&Job::in), outputs = allocate_pool(&Job::out);
    Jobs jobs = draw_jobs(seed);
    lay_out(jobs, &Job::in, inputs);
    lay_out(jobs, &Job::out, outputs);
    const Declare declare = [&](spl_graph *graph) { declare_jobs(graph, jobs); };
    if (settings.dry_run)
        return dry_run(name, declare);

    fill_pattern(inputs.host, inputs.count, seed);
    std::array<double, STAGES> load_ms = {};
    for (Job &job : jobs)
        for (int stage = 0; stage < STAGES; stage++)
            load_ms[stage] += job.alone_ms[stage] = time_alone_ms([&] { job.issue(stage, stream(0)); });
    const Jobs ordered = best_order(jobs);
    printf("# %s, stages alone, ms: up %.3f, kernels %.3f, down %.3f; the searched order should take %.3f\n",
           name.c_str(), load_ms[UP], load_ms[COMPUTE], load_ms[DOWN], flow_shop_ms(ordered));

    const size_t in_bytes = inputs.count * sizeof(float), out_bytes = outputs.count * sizeof(float);
    Race race({.name = name,
               .serial = round_robin(jobs, 1),
               .output = {outputs.host, out_bytes},
               .scratch = {{inputs.device, in_bytes}, {outputs.device, out_bytes}}});
    const spl_run *run = race.add_planned("streamplan", declare);
    race.add("serial", round_robin(jobs, 1));
    std::vector<Form> counts;
    for (int streams : {JOBS, 8, 6, 4, 3, 2})
        counts.push_back({std::to_string(streams) + " streams", round_robin(jobs, streams)});
    race.add_best("streams", counts);
    race.add("graph", captured(JOBS, round_robin(jobs, JOBS)));
    race.add_best("cudastf", cudastf_forms(peer_jobs(jobs)));
    const Work hand = stream_for_each_stage(ordered);
    race.add_best("hand", {{"streams", hand}, {"graph", captured(STAGES, hand)}});
    race.run();
    race.print_predicted(run);
}

// ---- narrow: 64 chains of 16 kernels of 8 blocks

constexpr int CHAINS = 64, LINKS = 16, LINK_BLOCKS = 8, LINK_THREADS = 1024, LINK_STEPS = 20000;
constexpr size_t CHAIN_FLOATS = LINK_BLOCKS * LINK_THREADS, CHAIN_BYTES = CHAIN_FLOATS * sizeof(float);

// Any other order of a chain's links gives another result.
static __global__ void advance(float *state, int link, int steps)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    state[i] = grind(link ? 0.75f * state[i] + link : float(i), steps);
}

static void narrow()
{
    float *const states = on_device<float>(CHAINS * CHAIN_FLOATS);
    const auto launch = [states](int chain, int link, cudaStream_t on) {
        advance<<<LINK_BLOCKS, LINK_THREADS, 0, on>>>(states + chain * CHAIN_FLOATS, link, LINK_STEPS);
    };
    spl_kernel_desc kernel = SPL_KERNEL(advance, .grid = spl_dim1(LINK_BLOCKS), .block = spl_dim1(LINK_THREADS));
    const Declare declare = [&](spl_graph *graph) {
        for (int chain = 0; chain < CHAINS; chain++) {
            const spl_region state = spl_buffer(graph, .bytes = CHAIN_BYTES, .device = states + chain * CHAIN_FLOATS);
            for (int link = 0; link < LINKS; link++)
                spl_kernel(graph, kernel, spl_inout(state), spl_int(link), spl_int(LINK_STEPS));
        }
    };
    if (settings.dry_run)
        return dry_run("narrow", declare);
    if (settings.given_costs)
        kernel.cost.us = time_alone_ms([&] { launch(0, 0, stream(0)); }) * 1000;

    const auto chain_by_chain = [launch](int streams) -> Work {
        return [=] {
            for (int chain = 0; chain < CHAINS; chain++)
                for (int link = 0; link < LINKS; link++)
                    launch(chain, link, stream(chain % streams));
        };
    };
    const auto interleaved = [launch](int streams) -> Work {
        return [=] {
            for (int link = 0; link < LINKS; link++)
                for (int chain = 0; chain < CHAINS; chain++)
                    launch(chain, link, stream(chain % streams));
        };
    };
    std::vector<Form> as_declared, graphs, by_hand;
    for (int streams : {CHAINS, 32, 16, 8, 4}) {
        const std::string label = std::to_string(streams) + " streams";
        as_declared.push_back({label, chain_by_chain(streams)});
        graphs.push_back({label, captured(streams, chain_by_chain(streams))});
        by_hand.push_back({label, interleaved(streams)});
    }
    const PeerChains peer = {
        .chains = CHAINS,
        .kernels = CHAINS * LINKS,
        .chain_of = [](int index) { return index / LINKS; },
        .launch = [launch](int index, cudaStream_t on) { launch(index / LINKS, index % LINKS, on); },
        .repeated = true,
    };

    Race race({.name = "narrow", .serial = chain_by_chain(1), .output = {states, CHAINS * CHAIN_BYTES}});
    const spl_run *run = race.add_planned("streamplan", declare);
    race.add("serial", chain_by_chain(1));
    race.add_best("streams", as_declared);
    race.add_best("graph", graphs);
    race.add_best("cudastf", cudastf_forms(peer));
    race.add_best("hand", by_hand);
    race.run();
    race.print_predicted(run);
}

int main(int argc, char **argv)
{
    start(argc, argv, {"mixed-0", "mixed-1", "mixed-2", "mixed-3", "mixed-4", "narrow"});
    for (unsigned seed = 0; seed < SEEDS; seed++)
        if (const std::string name = "mixed-" + std::to_string(seed); selected(name))
            mixed(name, seed);
    if (selected("narrow"))
        narrow();
}
