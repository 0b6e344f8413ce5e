/* What the rest of a function may do with a local variable. Every doubt counts as a use. */
#include <string.h>

#include "loops/region.h"

bool spli_refers_to(const node *within, CXCursor declaration)
{
    if (within->kind == CXCursor_NotImplemented ||
        (within->kind == CXCursor_DeclRefExpr && spli_names(within, declaration)))
        return true;
    FOR_EACH (node, child, within->children)
        if (spli_refers_to(child, declaration))
            return true;
    return false;
}

const node *spli_target_of(const node *at)
{
    const bool steps = spli_is_unary(at, CXUnaryOperator_PreInc) || spli_is_unary(at, CXUnaryOperator_PostInc) ||
                       spli_is_unary(at, CXUnaryOperator_PreDec) || spli_is_unary(at, CXUnaryOperator_PostDec);
    return steps || at->kind == CXCursor_CompoundAssignOperator || spli_is_operator(at, CXBinaryOperator_Assign)
               ? spli_bare(at->children.at[0])
               : NULL;
}

bool spli_assigns(const node *within, CXCursor declaration)
{
    if (spli_target_of(within) && spli_names(spli_target_of(within), declaration))
        return true;
    FOR_EACH (node, child, within->children)
        if (spli_assigns(child, declaration))
            return true;
    return false;
}

static bool overwrites(const node *at, CXCursor declaration)
{
    /* With one part left out, the first child is the start or the test, and runs before all else. */
    if (at->kind == CXCursor_ForStmt && at->children.count >= 3 && !at->has_label)
        return overwrites(at->children.at[0], declaration);
    if (spli_is_operator(at, CXBinaryOperator_Comma))
        return overwrites(at->children.at[0], declaration) || overwrites(at->children.at[1], declaration);
    return spli_is_operator(at, CXBinaryOperator_Assign) && spli_names(at->children.at[0], declaration);
}

static bool may_read(const node *at, CXCursor declaration);

/* Of the children from `first` on, which run in order unless a jump lands among them. */
static bool sequence_may_read(const node *parent, size_t first, CXCursor declaration)
{
    bool overwritten = false;
    for (size_t i = first; i < parent->children.count; i++) {
        const node *child = parent->children.at[i];
        overwritten &= !child->has_label;
        if (!overwritten && may_read(child, declaration))
            return true;
        overwritten |= overwrites(child, declaration);
    }
    return false;
}

/* Whether `at` may read the value that the variable has when it starts. */
static bool may_read(const node *at, CXCursor declaration)
{
    if (at->kind == CXCursor_CompoundStmt)
        return sequence_may_read(at, 0, declaration);
    if (at->kind == CXCursor_ForStmt && overwrites(at, declaration))
        return may_read(at->children.at[0], declaration);
    if (spli_is_operator(at, CXBinaryOperator_Assign) && spli_names(at->children.at[0], declaration))
        return may_read(at->children.at[1], declaration);
    if (!at->children.count)
        return spli_refers_to(at, declaration);
    FOR_EACH (node, child, at->children)
        if (may_read(child, declaration))
            return true;
    return false;
}

bool spli_is_live_after(const node *last, CXCursor declaration)
{
    for (const node *at = last; at->parent; at = at->parent) {
        const node *parent = at->parent;
        if (parent->kind == CXCursor_CompoundStmt) {
            if (sequence_may_read(parent, at->index + 1, declaration))
                return true;
        } else if (!parent->parent) {
            return (parent->has_label && may_read(at, declaration)) ||
                   (spli_mentions(at, "setjmp") && spli_refers_to(at, declaration));
        } else if (parent->kind != CXCursor_IfStmt) {
            FOR_EACH (node, child, parent->children)
                if (may_read(child, declaration))
                    return true;
        }
    }
    return false;
}

/* A variable whose every use is as a value, or as the target of an assignment, has no known address. */
static bool lends_address(const node *reference)
{
    const node *at = reference->parent;
    while (at->kind == CXCursor_ParenExpr || at->kind == CXCursor_GenericSelectionExpr ||
           (at->kind == CXCursor_UnexposedExpr && !spli_is_implicit_cast(at)) ||
           (at->kind == CXCursor_UnaryOperator &&
            clang_getCursorUnaryOperatorKind(at->cursor) == CXUnaryOperator_Extension))
        at = at->parent;
    return at->kind == CXCursor_GCCAsmStmt || (at->kind == CXCursor_UnaryOperator &&
                                               clang_getCursorUnaryOperatorKind(at->cursor) == CXUnaryOperator_AddrOf);
}

bool spli_address_is_taken(const node *within, CXCursor declaration)
{
    if (within->kind == CXCursor_NotImplemented)
        return true;
    if (within->kind == CXCursor_DeclRefExpr)
        return spli_names(within, declaration) && lends_address(within);
    FOR_EACH (node, child, within->children)
        if (spli_address_is_taken(child, declaration))
            return true;
    return false;
}

bool spli_mentions(const node *within, const char *function_name)
{
    if (within->kind == CXCursor_CallExpr) {
        const CXString name = clang_getCursorSpelling(within->cursor);
        const bool found = strstr(clang_getCString(name), function_name);
        clang_disposeString(name);
        if (found)
            return true;
    }
    FOR_EACH (node, child, within->children)
        if (spli_mentions(child, function_name))
            return true;
    return false;
}
