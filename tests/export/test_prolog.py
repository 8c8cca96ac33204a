"""Exported terms, consulted and scored by SWI-Prolog."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from leanfit import LDA, QDA, GipsLDA, GipsQDA
from leanfit.export import to_clauses, to_prolog
from tests.strategies import random_classes

SCORER = """
encode(continuous(_, Mean, Scale), X, Z) :- Z is (X - Mean) / Scale.
minus(A, B, C) :- C is A - B.
add_product(A, B, Sum0, Sum) :- Sum is Sum0 + A * B.
dot(As, Bs, Sum) :- foldl(add_product, As, Bs, 0, Sum).
score(Z, class_model(_, Prior, Mean, Precision, LogDet, Constant), Score) :-
    abs(Constant - (log(Prior) - LogDet / 2)) < 1.0e-9,
    maplist(minus, Z, Mean, Gap), maplist(dot(Gap), Precision, Pull), dot(Gap, Pull, Distance),
    Score is Constant - Distance / 2.
scores(Encoders, Models, Row, Scores) :-
    maplist(encode, Encoders, Row, Z), maplist(score(Z), Models, Scores).
codes(Term, Codes) :- arg(1, Term, Name), atom(Name), atom_codes(Name, Codes).
main :-
    'My model'(qda_classifier(Encoders, Models, [feature_scaling(_), regularization(_)])),
    rows(Rows), maplist(scores(Encoders, Models), Rows, Scores),
    maplist(codes, Encoders, Names), maplist(codes, Models, Classes),
    write([Scores, Names, Classes]).
"""
NAMES = ["Sepal.Length", "it's", "a\\b\n", "größe 😀", "'). :- halt(3). %"]
LABELS = np.array(["1", "X", "o'clock"])


@pytest.mark.skipif(not shutil.which("swipl"), reason="SWI-Prolog is not installed")
@pytest.mark.parametrize(
    "model",
    [QDA(), QDA(shrinkage=0, standardize=False), GipsQDA(), LDA(n_components=1), GipsLDA()],
    ids=repr,
)
def test_prolog_reproduces_our_scores_and_reads_names_as_text(model, tmp_path):
    X, codes = random_classes([20, 30, 25], 5)
    frame = pd.DataFrame(X * [1, 1e-6, 1e17, 1, 1], columns=NAMES).assign(constant=1)
    to_prolog(model.fit(frame, LABELS[codes]), tmp_path / "model.pl", "My model", rule="plug-in")
    rows = [[f"{value:.17e}" for value in row] for row in frame[NAMES].to_numpy()]
    (tmp_path / "main.pl").write_text(f"{SCORER}rows({str(rows).replace(chr(39), '')}).\n")
    command = ["swipl", "--on-error=status", "-g", "main", "-t", "halt", "model.pl", "main.pl"]
    scores, names, classes = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert ["".join(map(chr, each)) for each in names + classes] == [*NAMES, *LABELS]
    expected = log_softmax(model.class_scores(frame, rule="plug-in"), axis=1)
    assert_allclose(log_softmax(scores, axis=1), expected, atol=1e-9)


def test_numbers_are_written_as_standard_prolog_reads_them(iris):
    [clause] = to_clauses(QDA(rule="plug-in").fit(*iris))
    assert clause.startswith("classifier(qda_classifier([continuous('x0', 5.84")
    assert clause.endswith("regularization(1.0e-06)])).")


def test_another_rule_is_refused_with_the_remedy(iris, tmp_path):
    with pytest.raises(ValueError, match='Pass rule="plug-in"'):
        to_prolog(QDA().fit(*iris), tmp_path / "model.pl")
    assert not list(tmp_path.iterdir())
