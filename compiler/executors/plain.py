"""The transformer in a few lines of NumPy. It compiles nothing, so it suits a model used once."""

import numpy as np

from compiler.weights import Head, Matrix, Weights


def final_residual(weights: Weights, ids: np.ndarray, pad: int | None = None) -> np.ndarray:
    """The [batch, positions, width] stream after the last layer, which holds every variable."""
    length = ids.shape[1]
    x = _rows(weights.token_embedding, ids) + _rows(weights.position_embedding, np.arange(length))
    visible = (ids != pad)[:, None, :]
    if weights.causal:
        visible = visible & np.tri(length, dtype=bool)
    # Garbage that follows a tripped guard may overflow.
    with np.errstate(over="ignore", invalid="ignore"):
        for layer in weights.layers:
            for head, mixed in [(head, _attend(head, x, visible)) for head in layer.heads]:
                _add(x, mixed, head.output)
            _add(x, np.maximum(layer.mlp_in.applied_to(x), 0), layer.mlp_out)
    return x


def _attend(head: Head, x: np.ndarray, visible: np.ndarray) -> np.ndarray:
    scores = head.query.applied_to(x) @ head.key.applied_to(x).swapaxes(1, 2)
    scores = np.where(visible, scores, -np.inf)
    shares = np.exp(scores - scores.max(axis=2, keepdims=True))
    return shares / shares.sum(axis=2, keepdims=True) @ head.value.applied_to(x)


def _add(x: np.ndarray, activations: np.ndarray, output: Matrix) -> None:
    written, columns = np.unique(output.columns, return_inverse=True)
    block = Matrix((output.shape[0], len(written)), output.rows, columns, output.values)
    x[..., written] += activations @ block.dense()


def _rows(embedding: Matrix, ids: np.ndarray) -> np.ndarray:
    wanted, places = np.unique(ids, return_inverse=True)
    kept = np.isin(embedding.rows, wanted)
    rows = np.searchsorted(wanted, embedding.rows[kept])
    shape = len(wanted), embedding.shape[1]
    return Matrix(shape, rows, embedding.columns[kept], embedding.values[kept]).dense()[places]
