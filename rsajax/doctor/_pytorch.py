"""Batched PyTorch, written as a careful user would, for rsajax to be timed beside."""

from typing import Any

import numpy as np


def batched_scores(
    name: str, squares: np.ndarray, reference: np.ndarray, subsets: Any, standardized: bool, device: str
) -> Any:
    """From distances [layers, n, n], a tensor [layers, subsets] on the device.

    They are squared, but for "rsa", whose ranks do not average ties. "procrustes" is against a plane.
    """
    import torch

    distances, points = (torch.as_tensor(array, device=device) for array in (squares, reference))
    size, found = subsets.shape[1], []
    i, j = torch.triu_indices(size, size, 1, device=device)

    def prepared(d: Any) -> Any:
        if name == "rsa":
            return d[..., i, j].argsort().argsort().double() - (len(i) - 1) / 2
        d = d - d.mean(-1, keepdim=True)
        return (d - d.mean(-2, keepdim=True)).flatten(-2)

    step = 2 ** (24 if device == "cpu" else 26) // (len(squares) * size**2)
    for rows in torch.as_tensor(subsets, device=device).long().split(step):
        dx, y = distances[:, rows[:, :, None], rows[:, None]], points[rows]
        y = (y - y.mean(1, keepdim=True)) / (y.std(1, keepdim=True) if standardized else 1)
        if name == "procrustes":
            form = torch.einsum("sia,lsij,sjb->abls", y, dx, y) / -2
            determinant = (form[0, 0] * form[1, 1] - form[0, 1] ** 2).clamp(min=0)
            norms = dx.sum((-1, -2)) / (2 * size) * (y * y).sum((-1, -2))
            found.append(((form[0, 0] + form[1, 1] + 2 * determinant.sqrt()) / norms).sqrt())
        else:
            a, b = prepared(dx), prepared(((y[:, :, None] - y[:, None]) ** 2).sum(-1))
            found.append((a * b).sum(-1) / ((a * a).sum(-1) * (b * b).sum(-1)).sqrt())
    return torch.cat(found, dim=1)
