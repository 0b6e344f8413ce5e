// The plain way to use the library: declare, submit, wait and destroy, with no costs given and nothing measured.
#include "fresh.cuh"
#include "jobs.cuh"
#include "request.cuh"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <numeric>
#include <random>

constexpr size_t LARGE_BYTES = 256 * MiB, SMALL_BYTES = 64 * KiB;

static Client make_client(Memory memory, size_t most_bytes)
{
    Client client(memory, most_bytes);
    client.allocate_device();
    return client;
}

// The cases share these, since pinning and touching are slow.
static Client &shared_client(Memory memory)
{
    if (memory == Memory::PINNED) {
        static Client with_pinned = make_client(memory, LARGE_BYTES);
        return with_pinned;
    }
    static Client with_malloc = make_client(memory, LARGE_BYTES);
    return with_malloc;
}

static void dry_run(const std::string &name, const Request &request, spl_options options = {})
{
    const Declare declare = [&](spl_graph *graph) { request.declare(graph); };
    dry_run(name, declare, options);
}

static void describe_run(const spl_run *run)
{
    describe(run);
}

// ---- request-*: each round has a new size and new arrays

static void requests(const std::string &name, Memory memory, size_t bytes, int rounds)
{
    Client &client = shared_client(memory);
    Request request = client.next(bytes);
    if (settings.dry_run)
        return dry_run(name, request);

    const Work serial = [&] { request.run_serially(); };
    Race race({.name = name,
               .serial = serial,
               .output = client.outputs(bytes),
               .scratch = {{request.device_in, bytes}, {request.device_out, bytes}},
               .rounds = rounds,
               .begin_round = [&](bool) { request = client.next(bytes / 4 * 3, bytes); },
               .before_turn = [&] { request.touch(); }});
    std::vector<Timing> timings;
    timings.reserve(rounds + 3);
    const Work whole_call = [&] { timings.push_back(submit(race.context, request)); };
    race.time_cold("streamplan", whole_call);
    race.add("streamplan", whole_call);
    race.add("serial", serial);
    // Copies from malloc memory block, so that more streams only take longer to try.
    std::vector<Form> counts;
    for (int count : memory == Memory::PINNED ? std::vector{1, 2, 3, 4, 6, 8, 16, 32, 64} : std::vector{1, 2, 8})
        counts.push_back({std::to_string(count) + " streams",
                          [&request, streams = first_streams(count)] { request.run_on(streams); }});
    race.add_best("hand", counts);
    race.run();
    printf("# %s, median: %s\n", name.c_str(), median_timing(timings).text().c_str());
    printf("# %s, cold: %s\n", name.c_str(), timings[0].text().c_str());
    printf("# %s, one more request, of %zu bytes:\n", name.c_str(), bytes / 8 * 7);
    submit(race.context, client.next(bytes / 8 * 7), Priority::NORMAL, describe_run);
}

// ---- tail, worst: the slowest of a warm server's requests

static void tail()
{
    constexpr size_t WARM_UP = 10, COUNTED = 500, SHOWN = 8;
    Client &client = shared_client(Memory::MALLOC);
    if (settings.dry_run)
        return dry_run("tail, worst", client.next(48 * MiB));

    client.compute_expected();
    const Context context = create_context();
    struct Served {
        size_t number, bytes;
        Timing timing;
    };
    std::vector<Served> served;
    std::vector<Timing> timings;
    for (size_t number = 1; number <= WARM_UP + COUNTED; number++) {
        const Request request = client.next(32 * MiB, 64 * MiB);
        // To check every float of each would leave the server idle for most of the time.
        const size_t stride = number <= WARM_UP || number == WARM_UP + COUNTED ? EVERY_FLOAT : EVERY_PAGE;
        request.poison(stride);
        const Timing timing = submit(context.get(), request);
        request.check("request " + std::to_string(number), stride);
        if (number > WARM_UP) {
            served.push_back({number, request.bytes(), timing});
            timings.push_back(timing);
        }
    }
    std::sort(served.begin(), served.end(),
              [](const Served &a, const Served &b) { return a.timing.total_ms() > b.timing.total_ms(); });
    const double median_ms = served[COUNTED / 2].timing.total_ms();
    print_row("tail", "streamplan", served[COUNTED / 100].timing.total_ms());
    print_row("tail", "median", median_ms);
    print_row("worst", "streamplan", served[0].timing.total_ms());
    print_row("worst", "median", median_ms);
    printf("# tail, median: %s\n", median_timing(timings).text().c_str());
    for (size_t rank = 0; rank < SHOWN; rank++)
        printf("# tail, request %zu of %.1f MiB took %.3f ms: %s\n", served[rank].number,
               double(served[rank].bytes) / MiB, served[rank].timing.total_ms(), served[rank].timing.text().c_str());
}

// ---- beside, beside-large: small urgent requests, while another thread sends large ones without pause

using Serve = std::function<void(const Request &)>;

struct Server {
    std::string name;
    Serve small, large;
    std::vector<double> small_ms = {}, large_ms = {};
};

// A request is timed up to its own end, as the device is never idle.
static double serve_ms(const Serve &serve, const Request &request)
{
    const double began = now_ms();
    serve(request);
    return now_ms() - began;
}

static void serve_both(Server &server, Client &small_client, const Request &large, size_t stride)
{
    constexpr int LARGE_REQUESTS = 12;
    static std::mt19937 random;
    large.poison(stride);
    std::future<void> sender = std::async(std::launch::async, [&] {
        for (int count = 0; count < LARGE_REQUESTS; count++)
            server.large_ms.push_back(serve_ms(server.large, large));
    });
    // Random pauses let the small requests arrive at every stage of a large one.
    while (sender.wait_for(std::chrono::microseconds(500 + random() % 3000)) == std::future_status::timeout) {
        const Request small = small_client.next(SMALL_BYTES);
        small.poison(EVERY_FLOAT);
        server.small_ms.push_back(serve_ms(server.small, small));
        small.check(server.name + ", a small request", EVERY_FLOAT);
    }
    sender.get();
    large.check(server.name + ", a large request", stride);
}

// The large client takes the count of streams that is best for it, and the small one a stream of high priority.
static Server server_by_hand(const Request &large)
{
    std::vector<cudaStream_t> best;
    double best_ms = INFINITY;
    for (int count : {2, 4, 8, 16, 32, 64}) {
        const std::vector<cudaStream_t> streams = first_streams(count);
        if (const double ms = time_alone_ms([&] { large.run_on(streams); }); ms < best_ms) {
            best_ms = ms;
            best = streams;
        }
    }
    printf("# beside hand: the large request alone takes %.3f ms, on %zu streams\n", best_ms, best.size());
    int lowest, highest;
    std::vector<cudaStream_t> urgent(1);
    REQUIRE(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    REQUIRE(cudaStreamCreateWithPriority(&urgent[0], cudaStreamNonBlocking, highest));
    return {"hand", [urgent](const Request &request) { request.run_on(urgent); },
            [best](const Request &request) { request.run_on(best); }};
}

static void print_rows(const std::string &name, const std::string &contender, std::vector<double> ms)
{
    if (ms.empty())
        fail(name, "no request was served");
    std::sort(ms.begin(), ms.end());
    print_row(name, contender, median(ms));
    printf("# %s %s, %zu requests, ms: fastest %.3f, first decile %.3f, last decile %.3f, slowest %.3f\n", name.c_str(),
           contender.c_str(), ms.size(), ms.front(), ms[ms.size() / 10], ms[ms.size() * 9 / 10], ms.back());
}

static void beside()
{
    Client &large_client = shared_client(Memory::PINNED);
    Client small_client = make_client(Memory::PINNED, SMALL_BYTES);
    if (settings.dry_run)
        return dry_run("beside", small_client.next(SMALL_BYTES), {.priority = 1});

    large_client.compute_expected();
    small_client.compute_expected();
    const Context context = create_context();
    std::vector<Timing> small_timings, large_timings;
    Server servers[] = {
        {"streamplan",
         [&](const Request &request) { small_timings.push_back(submit(context.get(), request, Priority::URGENT)); },
         [&](const Request &request) { large_timings.push_back(submit(context.get(), request)); }},
        server_by_hand(large_client.next(LARGE_BYTES))};
    for (Server &server : servers) {
        serve_both(server, small_client, large_client.next(LARGE_BYTES), EVERY_FLOAT);
        server.small_ms.clear();
        server.large_ms.clear();
    }
    for (int round = 0; round < (settings.rounds ? settings.rounds : 7); round++)
        for (Server &server : servers)
            serve_both(server, small_client, large_client.next(LARGE_BYTES), EVERY_PAGE);
    for (const Server &server : servers) {
        print_rows("beside", server.name, server.small_ms);
        print_rows("beside-large", server.name, server.large_ms);
    }
    printf("# beside, median: %s\n", median_timing(small_timings).text().c_str());
    printf("# beside-large, median: %s\n", median_timing(large_timings).text().c_str());
    submit(context.get(), large_client.next(LARGE_BYTES), Priority::NORMAL, describe_run);
}

// ---- unseen-*, learned-*: the first and the fourth submit of the mixed jobs. Each round has a new context.

static Context warmed_context()
{
    const Context context = create_context();
    for (size_t bytes : {SMALL_BYTES, 16 * MiB, 64 * MiB, LARGE_BYTES})
        submit(context.get(), shared_client(Memory::PINNED).next(bytes));
    return context;
}

static void mixed_jobs(const std::string &unseen, const std::string &learned, unsigned seed)
{
    const Jobs jobs = make_jobs(seed);
    const Declare declare = [&](spl_graph *graph) { declare_jobs(graph, jobs); };
    if (settings.dry_run)
        return dry_run(unseen + ", " + learned, declare);

    Context context;
    Case what = jobs_case(learned, jobs);
    bool racing = false; // the peers' sweeps begin rounds too, and need no context
    what.begin_round = [&](bool) {
        context.reset();
        if (racing)
            context = warmed_context();
    };
    Race race(what);
    struct Turn {
        std::string name;
        std::vector<Timing> timings = {};
        std::vector<double> predicted_ms = {};
    } turns[] = {{"submit 1"}, {"submit 2"}, {"submit 3"}, {"submit 4"}};
    for (Turn &turn : turns)
        race.add(turn.name, [&context, &declare, &turn] {
            turn.timings.push_back(submit(context.get(), declare, Priority::NORMAL, [&turn](const spl_run *run) {
                turn.predicted_ms.push_back(spl_plan_makespan_us(spl_run_plan(run)) / 1000);
            }));
        });
    race.add_best("streams", round_robin_forms(jobs));
    race.add_planned("prepared", declare);
    const std::vector<Form> cudastf = cudastf_forms(peer_jobs(jobs));
    race.add_best("cudastf", cudastf);
    racing = true;
    race.time_rounds();

    print_row(unseen, "streamplan", race.median_ms(turns[0].name));
    print_row(unseen, "streams", race.median_ms("streams"));
    print_row(learned, "streamplan", race.median_ms(turns[3].name));
    print_row(learned, "prepared", race.median_ms("prepared"));
    if (!cudastf.empty())
        print_row(learned, "cudastf", race.median_ms("cudastf"));
    for (const Turn &turn : turns)
        printf("# %s, %s: %.3f ms, predicted %.3f; %s\n", learned.c_str(), turn.name.c_str(), race.median_ms(turn.name),
               median(turn.predicted_ms), median_timing(turn.timings).text().c_str());
    printf("# %s, submit 5:\n", learned.c_str());
    submit(context.get(), declare, Priority::NORMAL, describe_run);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], TURN_OPTION) == 0) {
        fresh_turn(argv[2], argv[3]);
        return EXIT_SUCCESS;
    }
    start(argc, argv,
          {"request-pinned-64k",
           "request-pinned-1m",
           "request-pinned-16m",
           "request-pinned-256m",
           "request-malloc-64k",
           "request-malloc-1m",
           "request-malloc-16m",
           "request-malloc-256m",
           "tail",
           "worst",
           "beside",
           "beside-large",
           "unseen-0",
           "unseen-1",
           "unseen-2",
           "unseen-3",
           "unseen-4",
           "learned-0",
           "learned-1",
           "learned-2",
           "learned-3",
           "learned-4",
           "fresh-64m",
           "fresh-small"});
    const struct {
        const char *name;
        size_t bytes;
        int rounds;
    } sizes[] = {{"64k", SMALL_BYTES, 4001}, {"1m", MiB, 801}, {"16m", 16 * MiB, 31}, {"256m", LARGE_BYTES, 9}};
    for (const Memory memory : {Memory::PINNED, Memory::MALLOC})
        for (const auto &size : sizes) {
            const std::string name =
                std::string(memory == Memory::PINNED ? "request-pinned-" : "request-malloc-") + size.name;
            run_cases({name}, [&] { requests(name, memory, size.bytes, size.rounds); });
        }
    run_cases({"tail", "worst"}, tail);
    run_cases({"beside", "beside-large"}, beside);
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const std::string unseen = "unseen-" + std::to_string(seed), learned = "learned-" + std::to_string(seed);
        run_cases({unseen, learned}, [&] { mixed_jobs(unseen, learned, seed); });
    }
    for (const char *name : {"fresh-64m", "fresh-small"})
        run_cases({name}, [name] { fresh(name); });
    return exit_status();
}
