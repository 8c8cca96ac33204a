"""The command's arguments, and how it reports. Nothing heavy is imported until a command runs."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import leanfit
from leanfit._models import COMMANDS

_EXAMPLES = """examples:
  leanfit compare iris.csv --target Species
  leanfit fit iris.csv --target Species --model qda -o iris.leanfit
  leanfit predict iris.leanfit new.csv -o predictions.csv
"""
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"leanfit: error: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gives one line."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: _report("warning", message)
            importlib.import_module(f"leanfit.cli.{options.command}").run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough; keep the last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        _report("error", f"{error.filename}: {error.strerror}." if error.filename else error)
        return 1
    except (ImportError, MemoryError, ValueError) as error:
        _report("error", error)
        return 1
    return 0


def _report(kind: str, message: object) -> None:
    print(f"leanfit: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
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

    compare = command("compare", "cross-validate the classifiers that suit a table")
    _add_training(compare)
    compare.add_argument("--cv", type=int, default=5, metavar="N", help="folds (default: 5)")

    fit = command("fit", "fit a model to a table, and save it")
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
        help="an option of the model, such as shrinkage=0.2; may be repeated. For the fsa models, "
        "k=auto or a list such as k=5,10,20 chooses by cross-validation",
    )
    fit.add_argument("--plot", metavar="FILE", help="also draw the model, to a .png, .svg or .pdf")

    predict = command("predict", "write a model's prediction for each row of a table, as CSV")
    predict.add_argument("model", metavar="MODEL", help="a saved model")
    _add_table(predict)
    predict.add_argument("-o", "--output", metavar="FILE", help="default: standard output")

    command("show", "summarise a saved model").add_argument(
        "model", metavar="MODEL", help="a saved model"
    )

    export = command("export", "convert a saved model to ONNX or Prolog")
    export.add_argument("model", metavar="MODEL", help="a saved model")
    export.add_argument("output", metavar="OUT", help="a file ending in .onnx or .pl")
    export.add_argument("--rule", help="plug-in, predictive or debiased (default: the model's own)")
    export.add_argument("--functor", help="the name of the Prolog fact (default: classifier)")
    return parser


def _add_training(parser: Any) -> None:
    _add_table(parser)
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the column to predict; repeat it for several, or for fsa-cox's time and event",
    )
    parser.add_argument(
        "--formula",
        help="such as 'Species ~ . - id'; with --target, only its right side (default: .)",
    )
    parser.add_argument("--subset", metavar="CONDITION", help="the rows to use, such as 'age > 18'")
    parser.add_argument(
        "--missing",
        choices=("raise", "drop"),
        default="raise",
        help="stop at incomplete rows (default), or drop them",
    )


def _add_table(parser: Any) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV, Parquet or xlsx file")
    group = parser.add_argument_group("reading DATA, where the file itself is ambiguous")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    group.add_argument("--encoding", help="such as cp1250 (default: UTF-8, UTF-16 or cp1252)")
    group.add_argument("--separator", metavar="CHARACTER", help="such as ';'")
    group.add_argument("--sheet", metavar="NAME", help="of an xlsx workbook")
