"""The real data sets that ship with leanfit.

Each loader returns one data frame. Its ``attrs`` hold the ``"credit"`` and the name of the
``"target"`` column.
"""

from importlib.resources import files

import pandas as pd


def load_colon() -> pd.DataFrame:
    """Load the expression of 2000 genes in 62 samples of colon, with their ``tissue``.

    40 samples are from tumours and 22 are normal.

    Notes
    -----
    U. Alon and others, PNAS 96(12), 1999. Taken from J. Ramey's R package datamicroarray, which is
    under the MIT licence.

    Examples
    --------
    >>> frame = load_colon()
    >>> frame.shape, frame["tissue"].value_counts().to_dict()
    ((62, 2001), {'tumour': 40, 'normal': 22})
    """
    credit = (
        "Colon tissue, U. Alon and others, PNAS 96(12), 1999. Through J. Ramey's R package "
        "datamicroarray (MIT licence)."
    )
    return _described(_read("colon"), "tissue", credit)


def load_landsat() -> pd.DataFrame:
    """Load 6435 satellite patches of 3 x 3 pixels in four bands, with their ground ``cover``.

    Pixels are numbered row by row. The first 4435 patches are the published training set and the
    last 2000 the test set. Turning a patch permutes the 36 columns and barely changes their
    covariance.

    Notes
    -----
    Statlog (Landsat Satellite), A. Srinivasan, UCI Machine Learning Repository, data set 146;
    labelled on site by Karen Hall. Taken from the R package mlbench.

    Examples
    --------
    >>> frame = load_landsat()
    >>> frame.shape, frame.attrs["target"]
    ((6435, 37), 'cover')
    """
    credit = (
        "Statlog (Landsat Satellite), A. Srinivasan, UCI Machine Learning Repository, "
        "data set 146; labelled on site by Karen Hall. Through the R package mlbench."
    )
    return _described(_read("landsat"), "cover", credit)


def load_house_votes() -> pd.DataFrame:
    """Load 16 votes of the 435 members of the US House in 1984, with their ``party``.

    1 is yea, 0 is nay and NaN is no recorded position.

    Notes
    -----
    Congressional Voting Records, J. Schlimmer, from the Congressional Quarterly Almanac; UCI
    Machine Learning Repository, doi:10.24432/C5C01P. Taken from the R package mlbench.

    Examples
    --------
    >>> load_house_votes()["party"].value_counts().to_dict()
    {'democrat': 267, 'republican': 168}
    """
    credit = (
        "Congressional Voting Records, J. Schlimmer, from the Congressional Quarterly Almanac; "
        "UCI Machine Learning Repository, doi:10.24432/C5C01P. Through the R package mlbench."
    )
    frame = _read("house_votes_1984")
    votes = {name: frame[name].map({"y": 1.0, "n": 0.0}) for name in frame.columns.drop("party")}
    return _described(frame.assign(**votes), "party", credit)


def load_senate() -> pd.DataFrame:
    """Load the 645 roll calls of the 109th US Senate, with ``senator``, ``state`` and ``party``.

    1 is yea, 0 is nay and NaN is no vote. One of the 101 senators is an independent.

    Notes
    -----
    Voteview, K. Poole. Taken from the R package pscl.

    Examples
    --------
    >>> load_senate().filter(like="vote_").shape
    (101, 645)
    """
    credit = "Roll calls of the 109th US Senate, Voteview (K. Poole). Through the R package pscl."
    return _described(_read("senate_109"), "party", credit)


def _read(name: str) -> pd.DataFrame:
    with (files("leanfit.datasets") / "data" / f"{name}.csv.gz").open("rb") as file:
        # The copy gathers the columns into a few blocks, which keeps later operations fast.
        return pd.read_csv(file, compression="gzip").copy()


def _described(frame: pd.DataFrame, target: str, credit: str) -> pd.DataFrame:
    frame.attrs.update(target=target, credit=credit)
    return frame
