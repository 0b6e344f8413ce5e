/* For Graphviz: a node for each step, a dashed edge along each stream, and a solid one for each wait. */
#include "report/dot.h"

#include "report/kept.h"
#include "report/words.h"

/* Within a label's quotes Graphviz still reads backslash escapes and HTML entities. */
static void put_label_text(spli_output *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '&')
            spli_put(out, "&amp;");
        else
            spli_put(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
}

static void put_node(spli_view *view, uint32_t index)
{
    const spli_step *step = &view->plan->steps.at[index];
    const spli_phrase extent = spli_say_extent(view, step);
    spli_output *out = &view->out;
    spli_put(out, "  s%u [label=\"", index);
    put_label_text(out, spli_say_step(view, step).text);
    spli_put(out, "%s%s\\nstep %u on %s\\n%s from %s", *extent.text ? "\\n" : "", extent.text, index,
             spli_say_stream(view->plan, &view->plan->streams.at[step->stream]).text,
             spli_say_time(step->end_ns - step->start_ns).text, spli_say_time(step->start_ns).text);
    if (spli_step_was_measured(view, index))
        spli_put(out, "\\nmeasured %s",
                 spli_say_time(view->measured[index].end_ns - view->measured[index].start_ns).text);
    spli_put(out, "\", group=g%u, fillcolor=\"%s\"%s];\n", step->stream, spli_step_colour(step->kind),
             view->critical[index] ? ", color=\"" SPLI_CRITICAL_COLOUR "\", penwidth=2.5" : "");
}

static void put_edge(spli_view *view, uint32_t from, uint32_t to, const char *style)
{
    const bool critical = view->critical[to] && view->cause[to] == from;
    spli_put(&view->out, "  s%u -> s%u [style=%s%s];\n", from, to, style,
             critical ? ", color=\"" SPLI_CRITICAL_COLOUR "\", penwidth=2.5" : "");
}

spl_status spli_print_dot(spli_view *view)
{
    const spl_plan *plan = view->plan;
    spli_output *out = &view->out;
    spli_put(out, "digraph plan {\n  label=\"");
    put_label_text(out, spli_say_plan(plan).text);
    if (plan->kept.count)
        spli_put(out, "\\nA launch that finds its kept data on the GPU. The first one takes %s.",
                 spli_say_time(spli_cold_launch_ns(plan, view->host_kinds)).text);
    spli_put(out,
             "\\npredicted %s. Solid: a wait. Dashed: a stream's order. Red: the critical path.\";\n"
             "  labelloc=t;\n  fontname=\"sans-serif\";\n"
             "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=10];\n"
             "  edge [color=\"#6e7781\"];\n",
             spli_say_time(plan->makespan_ns).text);
    for (uint32_t s = 0; s < plan->steps.count && !out->error; s++) {
        const spli_step *step = &plan->steps.at[s];
        put_node(view, s);
        if (view->previous[s] != SPLI_NONE)
            put_edge(view, view->previous[s], s, "dashed");
        for (uint32_t w = 0; w < step->wait_count; w++)
            put_edge(view, plan->waits.at[step->first_wait + w], s, "solid");
    }
    spli_put(out, "}\n");
    return SPL_OK;
}
