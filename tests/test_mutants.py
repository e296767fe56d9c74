"""Each reference answer, spoilt by machine in every small way. No real change may pass."""

import ast
import copy
import inspect
import re
from contextlib import suppress

import pytest
from marking import mark, solution

from hwlib import diagnose, textbook
from hwtools.marking.questions import questions

OPERATORS = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult},
    **{ast.Gt: ast.Lt, ast.Lt: ast.Gt, ast.LtE: ast.Gt, ast.NotEq: ast.Eq},
}
NAMES = {"min": "max", "argmin": "argmax", "mean": "sum", "sum": "mean", "std": "var"}
NAMES |= {"head": "tail", "zeros": "ones", "outer": "dot", "oo": "S.Zero"}
NAMES |= {"train": "validation", "validation": "test", "test": "validation", "kept": "held"}
NAMES |= {"Xtrain": "Xtest", "Xtest": "Xtrain", "ytrain": "ytest", "held": "kept", "i": "j"}

# The mutants that pass, because their result is the same or another right one.
HARMLESS = {
    "UW-6.1.2": ["'nnz + N' → 'nnz'"],  # no row or column is empty, as the blank says
    "UW-6.1.3": ["'nnz + N' → 'nnz'"],
    "UW-6.1.7": ["'nnz + N + d' → 'nnz'"],
    "UW-6.2": ["1e-10 → 5e-11"],  # a stricter stopping rule
    # These change only what is done with a constant column, and the data have none.
    "UBC-1.2.3": ["1.0 → 2.0", "1.0 → 0.5", "0 → -1", "Xtrain → Xtest"],
    "UBC-1.3.2": [
        *["1.0 → 2.0", "1.0 → 0.5", "0 → -1"],  # likewise
        "np.mean → np.sum",  # over the folds, which leaves the least error where it was
        # Centred inputs take no notice of a constant in the response, nor need an intercept.
        *["y - y.mean() → y", "y - y.mean() → y + y.mean()", "y.mean → y.sum", "False → True"],
    ],
    "UBC-4.1": ["e_u = p_u - x_u * Y → e_u = -(p_u - x_u * Y)"],  # errors of the opposite sign
    "algorithm2": [
        *["True → False", "2 → 3", "2 → 1"],  # a copy of X, and where a warning points
        *["w - before → w", "w - before → w + before"],  # never stopping early
        "np.zeros → np.ones",  # the default start, which leads to the same minimum
        "w = np.zeros(d) if w is None else np.array(w, dtype=float) → pass",  # diagnose gives a w
    ],
}


def variations(node, choices):
    """What may stand in the place of one node: another sign, index or name, or a term less."""
    match node:
        case ast.BinOp(left=left, op=op, right=right):
            yield from (left, right)
            if type(op) in OPERATORS:
                yield ast.BinOp(left, OPERATORS[type(op)](), right)
        case ast.AugAssign(op=op):
            yield ast.AugAssign(node.target, OPERATORS[type(op)](), node.value)
        case ast.Compare(ops=[op]) if type(op) in OPERATORS:
            yield ast.Compare(node.left, [OPERATORS[type(op)]()], node.comparators)
        case ast.UnaryOp(operand=inner) | ast.Attribute(value=inner, attr="T"):
            yield inner
        case ast.Attribute(attr=name) if name in NAMES:
            yield ast.Attribute(node.value, NAMES[name])
        case ast.Name(id=name, ctx=ast.Load()) if name in NAMES:
            yield ast.Name(NAMES[name])
        case ast.Tuple(elts=[first, second], ctx=ast.Load()):
            yield ast.Tuple([second, first])
        case ast.Slice(lower=lower, upper=upper) if lower or upper:
            yield ast.Slice(upper, lower)
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=float(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value / 2))
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=str(value)) if value in choices:
            yield from (ast.Constant(other) for other in choices if other != value)
        case ast.Constant(value=str(cost)) if re.fullmatch(r"((nnz|N|d|z)( \+ )?)+", cost):
            terms = cost.split(" + ")
            changed = [*terms, "1", f"({cost}) * d", cost.replace("+", "-"), cost.replace("+", "*")]
            yield from (ast.Constant(other) for other in changed if other != cost)
    if isinstance(node, ast.Return | ast.Assign) and not isinstance(node.value, ast.Dict):
        negated = copy.copy(node)
        negated.value = ast.UnaryOp(ast.USub(), node.value)
        yield negated
    if isinstance(node, ast.Assign | ast.AugAssign):
        yield ast.Pass()


def mutants(source):
    """Each mutant's text, with the change that made it."""
    tree = ast.parse(source)
    choices = dict.fromkeys(re.findall(r'"(\w+)"', " ".join(re.findall(r"#.*", source))))
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    signatures = [part for f in functions for part in (f.args, f.returns) if part]
    in_the_blank = {node for signature in signatures for node in ast.walk(signature)}
    found = {}
    for target in ast.walk(tree):
        for variation in () if target in in_the_blank else variations(target, choices):
            text = ast.unparse(copy.deepcopy(tree, {id(target): variation}))
            found.setdefault(text, f"{ast.unparse(target)} → {ast.unparse(variation)}")
    found.pop(ast.unparse(tree), None)
    return found


@pytest.mark.parametrize("question", questions())
def test_the_answer_is_right_and_no_mutant_of_it_is(question, record_property):
    assert mark(question, solution(question)).mark == "right"
    changed = mutants(solution(question))
    passed = [change for text, change in changed.items() if mark(question, text).mark == "right"]
    record_property("mutants", len(changed))
    assert changed
    assert sorted(passed) == sorted(HARMLESS.get(question, []))


def test_no_mutant_of_algorithm_2_gets_past_diagnose(record_property):
    changed, passed = mutants(inspect.getsource(textbook.algorithm2)), []
    for text, change in changed.items():
        names = dict(vars(textbook))
        with suppress(Exception):
            exec(text, names)
            diagnose.lasso(names["algorithm2"])
            passed.append(change)
    record_property("mutants", len(changed))
    assert sorted(passed) == sorted(HARMLESS["algorithm2"])
