"""The arguments of each command. Nothing heavy is imported, so that help is quick."""

import argparse
from typing import Any, NoReturn

import leanfit
from leanfit._models import COMMANDS

_EXAMPLES = """examples:
  leanfit compare iris.csv --target Species
  leanfit fit iris.csv --target Species --model qda -o iris.leanfit
  leanfit score iris.leanfit test.csv
  leanfit predict iris.leanfit new.csv -o predictions.csv
"""
_UNNAMED_STRATA = "each row's stratum, for a Cox model whose formula does not name it"
_SEVERAL = {
    "strata": "For several columns, fit with strata(a, b) in --formula",
    "subset": "Join the conditions with &",
    "times": "Separate the times by commas",
}


class _StoreOnce(argparse.Action):
    """Stores a value. A second one is refused, since it would silently replace the first."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if self.dest in parser.given:
            remedy = _SEVERAL.get(self.dest, "Give it once")
            parser.error(f"{option} is repeated. {remedy}")
        parser.given.add(self.dest)
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.given: set[str] = set()
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"leanfit: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = _Parser(
        prog="leanfit",
        description="Fit, compare and apply models for tables with few rows and many columns.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"leanfit {leanfit.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Any:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")

    _add_compare(command("compare", "cross-validate the models that suit a table"))
    _add_fit(command("fit", "fit a model to a table, and save it"))
    _add_predict(command("predict", "write a model's prediction for each row of a table, as CSV"))
    _add_score(command("score", "report a model's usual metrics on a labelled table"))
    _add_show(command("show", "summarise a saved model"))
    _add_export(command("export", "convert a saved model to ONNX or Prolog"))
    return parser


def _add_compare(compare: Any) -> None:
    _add_training(compare)
    compare.add_argument(
        "--model",
        action="append",
        type=str.lower,
        metavar="NAME",
        help="a classifier or fsa-cox; may be repeated (default: those that suit the table)",
    )
    _add_folds(compare, default=5)


def _add_fit(fit: Any) -> None:
    _add_training(fit)
    fit.add_argument(
        "--model",
        required=True,
        type=str.lower,
        choices=COMMANDS,
        metavar="NAME",
        help=", ".join(COMMANDS),
    )
    fit.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    fit.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="OPTION=VALUE",
        help="an option of the model, such as shrinkage=0.2; may be repeated. The fsa models "
        "choose k by cross-validation, among a list such as k=5,10,20 or their own, unless it is "
        "set to one number or to all. include and exclude take terms, such as 'age,ns(dose, 3)'",
    )
    fit.add_argument(
        "--unseen",
        choices=("raise", "impute"),
        default="raise",
        help="when predicting, stop at a level that training lacked (default), or give it the "
        "average of the known levels",
    )
    fit.add_argument("--plot", metavar="FILE", help="also draw the model, to a .png, .svg or .pdf")
    folds = fit.add_argument_group("choosing k by cross-validation, for the fsa models")
    _add_folds(folds, default=None)
    folds.add_argument(
        "--select",
        choices=("min", "1se"),
        help="the best k (default), or the smallest within one standard error of it",
    )


def _add_predict(predict: Any) -> None:
    _add_model(predict)
    _add_table(predict)
    predict.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to copy into the output, such as an identifier; may be repeated",
    )
    predict.add_argument(
        "--times",
        type=_times,
        metavar="T,T,...",
        help="for fsa-cox, also give the survival at these times, such as 365,730",
    )
    _add_strata(predict, _UNNAMED_STRATA)
    _add_missing(predict, ["empty"], "or leave their predictions empty")


def _add_score(score: Any) -> None:
    _add_model(score)
    _add_table(score)
    _add_target(score, "the true values, for a model that was fitted without a formula")
    _add_weights(score)
    _add_strata(score, _UNNAMED_STRATA)
    _add_missing(score, ["drop"], "or drop them")


def _add_show(show: Any) -> None:
    _add_model(show)
    show.add_argument("--all", action="store_true", help="print every row of a long table")


def _add_export(export: Any) -> None:
    _add_model(export)
    export.add_argument("output", metavar="OUT", help="a file ending in .onnx or .pl")
    export.add_argument("--rule", help="plug-in, predictive or debiased (default: the model's own)")
    export.add_argument("--functor", help="the name of the Prolog fact (default: classifier)")


def _add_training(parser: Any) -> None:
    _add_table(parser)
    _add_target(parser, "the column to predict")
    parser.add_argument(
        "--formula",
        help="such as 'Species ~ . - id'; with --target, only its right side (default: .)",
    )
    parser.add_argument("--subset", metavar="CONDITION", help="the rows to use, such as 'age > 18'")
    _add_weights(parser)
    _add_strata(parser, "for fsa-cox, the groups that each have their own baseline hazard")
    _add_missing(parser, ["drop", "impute"], "drop them, or impute their predictors")


def _add_model(parser: Any) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model")


def _add_target(parser: Any, meaning: str) -> None:
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{meaning}; repeat it for several, or for fsa-cox's time and event, or start, "
        "stop and event",
    )


def _add_weights(parser: Any) -> None:
    parser.add_argument("--weights", metavar="COLUMN", help="a weight for each row")


def _add_strata(parser: Any, meaning: str) -> None:
    parser.add_argument("--strata", metavar="COLUMN", help=meaning)


def _times(text: str) -> dict[str, float]:
    """Return each time under its name as it was typed."""
    try:
        times = {part.strip(): float(part) for part in text.split(",")}
    except ValueError:
        times = {}
    if not times or not all(time >= 0 for time in times.values()):
        raise argparse.ArgumentTypeError(f"give times of 0 or more, such as 365,730, not {text!r}")
    return times


def _add_missing(parser: Any, choices: list[str], meaning: str) -> None:
    parser.add_argument(
        "--missing",
        choices=["raise", *choices],
        default="raise",
        help=f"stop at incomplete rows (default), {meaning}",
    )


def _add_folds(parser: Any, default: int | None) -> None:
    parser.add_argument("--cv", type=int, default=default, metavar="N", help="folds (default: 5)")
    parser.add_argument(
        "--groups", metavar="COLUMN", help="keep rows with the same value in the same fold"
    )


def _add_table(parser: Any) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, Parquet or xlsx file")
    group = parser.add_argument_group("reading DATA, where the file itself is ambiguous")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    group.add_argument("--encoding", help="such as cp1250 (default: UTF-8, UTF-16 or cp1252)")
    group.add_argument(
        "--na",
        action="append",
        metavar="TEXT",
        help="a spelling of a missing value beside an empty cell, NA, N/A, NaN, NULL and the like; "
        "may be repeated. With --na '' only empty cells, and what else you name, are missing",
    )
    group.add_argument("--separator", metavar="CHARACTER", help="such as ';'")
    group.add_argument("--sheet", metavar="NAME", help="of an xlsx workbook")
