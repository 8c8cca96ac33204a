"""Time lifelines' Cox model on saved data. It needs pandas 2, so it has its own environment."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, CoxTimeVaryingFitter


def main(folder, n_rows, repeats):
    X, y = (
        np.fromfile(Path(folder, name)).reshape(int(n_rows), -1, order="F")
        for name in ("values", "y")
    )
    times = ["start", "stop", "event", "stratum"][-y.shape[1] :]
    frame = pd.concat([pd.DataFrame(X).add_prefix("x"), pd.DataFrame(y, columns=times)], axis=1)
    strata = ["stratum"] if frame["stratum"].nunique() > 1 else None
    frame = frame if strata else frame.drop(columns="stratum")

    def fit():
        if "start" in times:
            return CoxTimeVaryingFitter().fit(frame, "event", "start", "stop", strata=strata)
        return CoxPHFitter().fit(frame, "stop", "event", strata=strata)

    seconds = []
    for _ in range(int(repeats)):
        start = time.process_time()
        coefs = fit().params_.to_numpy()
        seconds.append(time.process_time() - start)
    np.append(np.median(seconds), coefs).tofile(Path(folder, "result"))


if __name__ == "__main__":
    main(*sys.argv[1:])
