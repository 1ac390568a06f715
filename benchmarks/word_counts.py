"""Race `chi2` then `logistic` on a LIBSVM file against scikit-learn, whole process against whole process.

The file is like word counts: a few columns are common and most are rare. Some of the common ones set the label.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from speed import HERE, measure, row

ROWS, COLUMNS, STORED, KEPT = 20_000, 50_000, 1_000_000, 2_000
PLANTED = range(1, 1001, 10)


def write(path):
    import numpy as np
    from scipy.sparse import csr_array
    from sklearn.datasets import dump_svmlight_file

    rng = np.random.default_rng(0)
    frequency = 1 / (np.arange(COLUMNS) + 100)
    at = rng.integers(ROWS, size=STORED), rng.choice(COLUMNS, STORED, p=frequency / frequency.sum())
    x = csr_array((np.ones(STORED), np.array(at, dtype=np.int32)), shape=(ROWS, COLUMNS))
    signal = x[:, np.array(PLANTED) - 1] @ rng.choice([-2.0, 2.0], len(PLANTED))
    dump_svmlight_file(x, signal + rng.logistic(size=ROWS) > 0, path, zero_based=False)


def scikit_learn(path):
    """The same job: standardised columns, an L1 penalty, and C by five folds. It prints the selected columns."""
    import numpy as np
    from sklearn.datasets import load_svmlight_file
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.preprocessing import StandardScaler

    x, y = load_svmlight_file(path, zero_based=False)
    kept = SelectKBest(chi2, k=KEPT).fit(x, y).get_support(indices=True)
    model = LogisticRegressionCV(
        Cs=np.geomspace(1e-3, 1, 10), l1_ratios=[1], solver="liblinear", scoring="neg_log_loss", n_jobs=-1
    )
    model.fit(StandardScaler(with_mean=False).fit_transform(x[:, kept]), y)
    print(json.dumps([f"f{index + 1}" for index in kept[model.coef_[0] != 0]]))


def found(selected):
    true = len({f"f{index}" for index in PLANTED}.intersection(selected))
    return f"{true} of {len(PLANTED)}, {len(selected) - true} false"


def race(folder, repeats):
    folder.mkdir(parents=True, exist_ok=True)
    table, spec = folder / "words.svm", folder / "sparse.yaml"
    if not table.exists():
        subprocess.run([sys.executable, __file__, "--write", table], check=True)
    steps = [{"method": "chi2", "k": KEPT}, {"method": "logistic"}]
    spec.write_text(json.dumps({"input": table.name, "target": "target", "steps": steps}))
    run = [sys.executable, "-m", "featsift", "run", spec, "--direct", "--output"]
    ours, selected = measure(lambda output: [*run, output], repeats, os.environ)
    theirs, _ = measure(lambda _: [sys.executable, __file__, "--peer", table], repeats, os.environ)
    row("contender", "seconds", "peak MiB", "planted columns found")
    row("---", "--:", "--:", "---")
    row("**featsift**", f"{ours.seconds:.2f}", f"{ours.mebibytes:,.0f}", found(selected))
    row("scikit-learn", f"{theirs.seconds:.2f}", f"{theirs.mebibytes:,.0f}", found(json.loads(theirs.printed)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=Path, default=HERE / "generated", help="where the table is kept")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--write", metavar="FILE", help="only write the table")
    parser.add_argument("--peer", metavar="FILE", help="only run scikit-learn on it")
    options = parser.parse_args()
    if options.write:
        write(options.write)
    elif options.peer:
        scikit_learn(options.peer)
    else:
        race(options.tables, options.repeats)
