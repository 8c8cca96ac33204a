"""The rows of the sweep that the manual shows: the main work, beside a peer that does it too."""

from benchmarks.sweep import classifiers, selection

_LDA = ["`LDA.fit`", "`LDA.predict_proba`", "`LDA.leave_one_out`"]
_QDA = [name.replace("LDA", "QDA") for name in _LDA]


def growth_tall():
    """Classifiers on tables of 5 classes with more rows than columns."""
    rules = [f"{kind[1]}, {rule}" for kind in (_LDA, _QDA) for rule in ("plug-in", "predictive")]
    return classifiers.sweep_tall([*_LDA, *_QDA, *rules, "`LDA.fit`, data frame", "`Formula.fit`"])


def growth_wide():
    """LDA on tables of 5 classes with more columns than rows."""
    return classifiers.sweep_wide(_LDA)


def growth_classes():
    """Classifiers on 100 classes."""
    return classifiers.sweep_classes(_LDA + _QDA)


def growth_selection():
    """Feature selection among columns with correlation 0.5."""
    forms = [f"gaussian, {form}" for form in ("row order", "data frame", "`Formula`")]
    others = ["hinge", "gaussian, gradient solver", "`fsa_path` to 4k", "`FSACV` on that path"]
    return selection.sweep_selection([*selection.SIGNALS, *forms, *others])


TABLES = [growth_tall, growth_wide, growth_classes, growth_selection, selection.growth_large_models]
