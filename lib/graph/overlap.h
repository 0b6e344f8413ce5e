#ifndef SPLI_GRAPH_OVERLAP_H
#define SPLI_GRAPH_OVERLAP_H

#include "graph/box.h"

/* Whether two boxes of one buffer have a byte in common. Exact for ranges and rectangles of any pitches, and for
 * boxes of one plane pitch. Other boxes count as overlapping once 65,536 pairs of their planes interleave. */
bool spli_boxes_overlap(const spli_box *a, const spli_box *b);

#endif
