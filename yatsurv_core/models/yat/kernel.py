"""The Yat kernel. Prediction, training and explanations all evaluate it here."""

from typing import Any


def evaluate_kernel(
    product: Any, row_norm: Any, centre_norm: Any, bias: Any, epsilon: Any
) -> tuple[Any, Any, Any]:
    """Evaluate ``phi(x) = (x . w + bias)^2 / (|x - w|^2 + epsilon)``.

    The arguments may be NumPy arrays or torch tensors that broadcast together, or scalars under numba.

    Parameters
    ----------
    product
        ``x . w``.
    row_norm, centre_norm
        The squared norms ``|x|^2`` and ``|w|^2``.
    bias, epsilon
        The prototype's bias, and its positive width.

    Returns
    -------
    activation
        ``phi(x)``.
    ratio, denominator
        ``(x . w + bias) / denominator`` and ``|x - w|^2 + epsilon``, which the gradient reuses.
    """
    denominator = row_norm + (centre_norm + epsilon)
    denominator -= 2 * product
    root = product + bias
    ratio = root / denominator
    return root * ratio, ratio, denominator
