"""A module's outputs as tensors, and their gradient with respect to real-valued inputs."""

import numpy as np
import torch
from torch import Tensor

from wfa2formal.networks.backends.conventions import Convention
from wfa2formal.networks.pytorch.calling import ModulePass
from wfa2formal.networks.pytorch.results import real_parts


def last_outputs(convention: Convention, vectors: Tensor) -> Tensor:
    """Raw outputs (batch, values) after whole inputs, in batches that the module takes."""
    run, count = convention.run, len(vectors)
    assert isinstance(run, ModulePass)
    size = run.batch_size or {"one": 1, "several": max(count, 2), "any": count}[convention.batch]
    outputs = []
    for start in range(0, count, size):
        batch = vectors[torch.arange(start, start + size).clamp(max=count - 1)]
        output = dict(real_parts(run.result_on(batch)))[convention.key]
        places = {convention.key: np.arange(output.numel())}
        last = convention.arranged(places, np.empty(batch.shape[:2]))[:, -1]
        outputs.append(output.reshape(-1)[torch.from_numpy(last.copy())])
    return torch.cat(outputs)[:count]


def differentiate(
    convention: Convention, inputs: np.ndarray, weights: np.ndarray
) -> np.ndarray | None:
    try:
        with torch.inference_mode(False), torch.enable_grad():
            vectors = torch.tensor(inputs, requires_grad=True)
            raw = last_outputs(convention, vectors)
            [gradient] = torch.autograd.grad(raw, vectors, torch.tensor(weights).to(raw))
    except Exception:  # any module may defeat autograd, and a search without gradients still works
        return None
    return gradient.numpy()
