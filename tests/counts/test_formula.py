from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aestan import InputError
from aestan.counts import CountModel
from aestan.counts.formula.parser import parse_formula

FRAME = pd.DataFrame(
    {
        "y": [1, 2, 3, 4, 2, 1, 5, 3, 2, 2, 6, 1],
        "x": np.arange(1.0, 13),
        "a": list("pqr") * 4,
        "b": list("uv") * 6,
        "dose mg": [5, 10] * 6,
        "class": [1, 1, 2, 2] * 3,
        "body.mass": np.arange(12.0) ** 2,
    }
)


def design(right, frame=FRAME, **options):
    model = CountModel(f"y ~ {right}", family="PO", **options)
    problem = model.specification.problem(model.observe(frame))
    X = problem.design.X[problem.cells.pattern[problem.row_cell]]
    return pd.DataFrame(X, columns=[label.name for label in problem.labels])


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y~a*b", "y ~ a + b + a:b"),
        ("~ (a + b + c)^2 - b:a", "~ a + b + c + a:c + b:c"),
        ("~ a*b:c", "~ a + b:c + a:b:c"),
        ("~ a/b", "~ a + a:b"),
        ("~ a - 1", "~ 0 + a"),
        ("~ 0 + a + a", "~ 0 + a"),
        ("a + (1 | g)", "~ a + random(g)"),
        ("~ 1", "~ 1"),
        ("`n events` ~ C(v,ref = 'A, b') + log( x+1 )", "`n events` ~ C(v, ref='A, b') + log(x+1)"),
    ],
)
def test_terms_expand_as_in_r(text, expanded):
    assert str(parse_formula(text)) == expanded
    assert parse_formula(expanded) == parse_formula(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ open('made.txt', 'w')", "not a function that formulas may call"),
        ("y ~ I(print(x))", "not a function that formulas may call"),
        ("y ~ x.sum()", "not a function that formulas may call"),
        ("y ~ I(x[0])", "holds more than"),
        ("y ~ I(log(x).real)", "holds more than"),
        ("y ~ I(lambda: x)", "cannot be read"),
        ("y ~ {x}", "a column is needed"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ x | z", "nu='~ z'"),
        ("y ~ cut(x, 3)", r"write bands\(\)"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ (x | g)", "only random effects are intercepts"),
        ("y ~ a:pb(x)", "cannot be part of an interaction"),
        ("y ~ log(offset(x))", "term of its own"),
        ("y ~ dose mg", "backticks"),
        ("log(y) ~ x", "one column of counts"),
        ("y ~ log(x", "not closed"),
        ("y ~ x +", "a column is needed"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested too deeply"),
        ("y ~ " + "*".join(f"x{i}" for i in range(30)), "more than 500 terms"),
    ],
    ids=lambda value: value[:24],
)
def test_anything_off_the_list_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        CountModel(text)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("a", "Intercept a[q] a[r]"),
        ("0 + a + b", "a[p] a[q] a[r] b[v]"),
        ("b*x", "Intercept b[v] x b[v]:x"),
        ("b:x", "Intercept b[u]:x b[v]:x"),
        ("b/a", "Intercept b[v] b[u]:a[q] b[u]:a[r] b[v]:a[q] b[v]:a[r]"),
        ("C(a, ref='R')", "Intercept a[p] a[q]"),
        ("C(a, contr.treatment('q'))", "Intercept a[p] a[r]"),
        ("factor(class)", "Intercept class[2]"),
        ("C(class, 2)", "Intercept class[1]"),
    ],
)
def test_factors_are_coded_as_in_r(right, names):
    assert " ".join(design(right)) == names


def test_designs_are_those_of_r():
    stored = np.load(Path(__file__).parents[1] / "fixtures" / "from_r" / "designs.npz")
    frame = pd.DataFrame(stored["rows"]).assign(y=1)

    assert len(stored["formulas"]) == 29
    for number, text in enumerate(stored["formulas"].tolist()):
        ours, theirs = design(text, frame).to_numpy(), stored[f"design{number}"]
        # R keeps collinear columns, and orders an interaction's columns differently.
        assert ours.shape[1] == np.linalg.matrix_rank(ours) == np.linalg.matrix_rank(theirs), text
        assert np.abs(ours[:, :, None] - theirs[:, None]).max(axis=0).min(axis=1).max() < 1e-9, text


def test_the_reference_follows_the_option_or_the_categories():
    ordered = FRAME.assign(a=pd.Categorical(FRAME["a"], ["unused", "r", "q", "p"]))

    assert list(design("a", reference={"a": "q"})) == ["Intercept", "a[p]", "a[r]"]
    assert list(design("a", ordered)) == ["Intercept", "a[q]", "a[p]"]


@pytest.mark.parametrize(
    ("right", "values"),
    [
        ("I(x^2/3 + 1)", FRAME.x**2 / 3 + 1),
        ("I(2^(x - 10))", 2 ** (FRAME.x - 10)),
        ("log(`dose mg`)", np.log(FRAME["dose mg"])),
        ("sqrt(body.mass)", FRAME.x - 1),
        ("I(x > 3 & a != 'p')", (FRAME.x > 3) & (FRAME.a != "p")),
        ("pmin(x, 4)", FRAME.x.clip(upper=4)),
        ("scale(class)", (FRAME["class"] - 1.5) / FRAME["class"].std()),
        ("bands(x, 5)", FRAME.x >= 5),
    ],
)
def test_transforms_have_their_usual_values(right, values):
    assert design(right).iloc[:, 1].to_numpy() == pytest.approx(values.to_numpy(float))


def test_polynomials_are_orthonormal():
    X = design("0 + poly(x, 3)").to_numpy()

    assert pytest.approx(np.eye(3), abs=1e-12) == X.T @ X


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("log(x - 1)", "not a finite number where x is 1"),
        ("offset(log(body.mass))", "where body.mass is 0"),
        ("I(x * 9^9^9)", "not a finite number"),
        ("log(a)", "needs numbers"),
        ("C(a, ref='z')", "no level 'z'"),
        ("I(a == 'pp')", "no level 'pp'.*Did you mean 'p'"),
        ("pb(class)", "at least 4 distinct"),
        ("bodymas", "no column 'bodymas'.*body.mass"),
        ("y", "cannot also be a covariate"),
        ("Y", "cannot also be a covariate"),
        ("(1 | class/x)", "arithmetic on the groups' labels"),
        ("(0 + x)", "inside brackets"),
        ("a * (b - 1)", "inside brackets"),
    ],
)
def test_terms_that_the_rows_cannot_give_are_refused(right, message):
    with pytest.raises(InputError, match=message):
        design(right)


@pytest.mark.parametrize(
    ("count", "message"),
    [(-5, "is below 0"), (2.5, "not a whole number"), (1e12, "above the limit"), (np.inf, "not a finite")],
)
def test_impossible_counts_are_refused_by_row(count, message):
    with pytest.raises(InputError, match=f"row .*column 'y'.*{message}"):
        design("x", FRAME.assign(y=[count, *FRAME.y[1:]]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "ZAP", "nu": "~ x"}, r"ZAP has no nu.*sigma \(zero\)"),
        ({"sigma": "z ~ x"}, "no left-hand side"),
        ({"reference": {"b": "u"}}, "no formula holds"),
        ({"reference": {"x": 1}}, r"x holds numbers.*C\(x\)"),
        ({"family": "ZTNBI"}, "the count is 0 in 3 rows"),
        ({"sigma": "~ C(id)"}, r"random\(\) or pcat\(\)"),
    ],
)
def test_settings_that_cannot_apply_are_refused(options, message):
    frame = pd.DataFrame({"y": [0] * 3 + [2] * 597, "x": np.arange(600) % 7, "id": range(600)})

    with pytest.raises(InputError, match=message):
        CountModel("y ~ x", **options).fit(frame)


def test_the_limit_of_500_columns_is_exact():
    frame = pd.DataFrame({"y": 1, "a": np.arange(1000) % 500, "b": np.arange(1000) // 500})

    assert design("C(a)", frame).shape[1] == 500
    with pytest.raises(InputError, match="has 501 columns"):
        design("C(a) + C(b)", frame)


def test_true_and_false_are_constants():
    frame = FRAME.assign(flag=FRAME["x"] > 4)

    assert design("I(flag == TRUE)", frame).iloc[:, 1].tolist() == frame["flag"].tolist()
    assert list(design("C(flag, ref=TRUE)", frame)) == ["Intercept", "flag[0]"]
