"""Reference implementations that the benchmarks compare boldrank with.

Usage: peers.py floor|mapca BOLD MASK, peers.py fastica BOLD MASK K, peers.py reml CY X BASIS,
or peers.py canica MASK K BOLD...
"""

import json
import sys
import time

import numpy as np


def run_floor(bold_path: str, mask_path: str) -> None:
    """A lower bound on the work: reads the masked voxels, forms one covariance, and computes its eigenvalues."""
    import nibabel

    bold = nibabel.load(bold_path, keep_file_open=True)
    voxels = np.asanyarray(nibabel.load(mask_path).dataobj).ravel("F").nonzero()[0]
    series = np.empty((bold.shape[3], len(voxels)), np.float32)
    for t, row in enumerate(series):
        bold.dataobj[..., t].ravel("F").take(voxels, out=row)
    blocks = (block - block.mean(0, dtype=float) for block in np.array_split(series, len(voxels) // 4096 + 1, axis=1))
    print(np.linalg.eigvalsh(sum(block @ block.T for block in blocks)).max())


def run_mapca(bold_path: str, mask_path: str) -> None:
    import nibabel
    from mapca import MovingAveragePCA

    print(MovingAveragePCA("mdl", normalize=True).fit(nibabel.load(bold_path), nibabel.load(mask_path)).n_components_)


def run_fastica(bold_path: str, mask_path: str, order: str) -> None:
    """Spatial ICA on skewness, to MELODIC's tolerance, from one start."""
    import nibabel
    from sklearn.decomposition import FastICA

    y = np.asanyarray(nibabel.load(bold_path).dataobj)[np.asanyarray(nibabel.load(mask_path).dataobj) > 0]
    # In single precision, its steps can overflow.
    y = (y - y.mean(1, keepdims=True, dtype=float)) / y.std(1, keepdims=True)
    skewness = lambda x: (x * x, 2 * x.mean(-1))  # noqa: E731
    ica = FastICA(int(order), fun=skewness, max_iter=500, tol=5e-5, whiten_solver="eigh", random_state=0)
    print(ica.fit_transform(y).shape, ica.n_iter_)


def run_canica(mask_path: str, order: str, *bold_paths: str) -> None:
    """nilearn's group ICA, with its defaults except that smoothing is off, as it is for boldrank."""
    from nilearn.decomposition import CanICA

    ica = CanICA(mask=mask_path, n_components=int(order), smoothing_fwhm=None, random_state=0)
    print(ica.fit(list(bold_paths)).components_.shape)


def run_reml(*paths: str) -> None:
    """Plain dense Fisher scoring, with SPM12's hyperprior. Times the fit alone."""
    from scipy.linalg import toeplitz

    C, X, basis = map(np.loadtxt, paths)
    Q, ridge, (rank, m) = np.array([toeplitz(lags) for lags in basis]), np.exp(-8), X.shape

    def evaluate(h: np.ndarray) -> tuple[float, np.ndarray | None]:
        V = np.tensordot(h, Q, 1)
        try:
            log_determinant = 2 * np.log(np.linalg.cholesky(V).diagonal()).sum()
        except np.linalg.LinAlgError:
            return -np.inf, None
        inverse = np.linalg.inv(V)
        solved = X @ inverse
        P = inverse - solved.T @ np.linalg.solve(solved @ X.T, solved)
        return -(log_determinant + np.linalg.slogdet(solved @ X.T)[1] + np.vdot(P, C)) / 2, P

    start = time.perf_counter()
    h = np.array([float(i == 0 or len(Q) == 2) for i in range(len(Q))])
    h *= np.vdot(evaluate(h)[1], C) / (m - rank)
    F, P = evaluate(h)
    for iterations in range(200):
        PQ = P @ Q
        gradient = np.tensordot(Q, P @ C @ P - P) / 2 - ridge * h
        information = PQ.reshape(len(Q), -1) @ PQ.transpose(0, 2, 1).reshape(len(Q), -1).T / 2
        step = np.linalg.solve(information + ridge * np.eye(len(Q)), gradient)
        if gradient @ step <= 1e-8:
            break
        while (trial := evaluate(h + step))[0] - ridge / 2 * (h + step) @ (h + step) < F - ridge / 2 * h @ h - 1e-9:
            step /= 2
        h, (F, P) = h + step, trial
    print(json.dumps({"seconds": time.perf_counter() - start, "iterations": iterations, "objective": F}))


if __name__ == "__main__":
    peers = {"floor": run_floor, "mapca": run_mapca, "fastica": run_fastica, "canica": run_canica, "reml": run_reml}
    peers[sys.argv[1]](*sys.argv[2:])
