"""A PyTorch module's layers, as NumPy arrays [batch, positions, d]."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import torch

from rsajax.arrays._checks import check_option


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The caller's own random state is left as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield


def untrained(module: torch.nn.Module, seed: int) -> torch.nn.Module:
    """A copy, in which each part is initialised anew by its own rule."""
    twin, device = deepcopy(module).cpu(), next(module.parameters(), torch.empty(0)).device
    with seeded(seed):
        if hasattr(twin, "config") and hasattr(twin, "from_pretrained"):
            return type(twin)(twin.config).to(device)
        for name, part in reversed(list(twin.named_modules())):
            if reset := getattr(part, "reset_parameters", None) or getattr(part, "_reset_parameters", None):
                reset()
            elif weights := [key for key, _ in part.named_parameters(recurse=False)]:
                raise ValueError(
                    f"the weight {weights[0]!r} of {name or 'the module'} has no reset_parameters, so a twin "
                    "would keep it; make an untrained copy of the module yourself"
                )
    return twin.to(device)


class TorchNetwork:
    """The layers are the outputs of the submodules with these names; or else transformers' hidden states."""

    def __init__(
        self, module: torch.nn.Module, names: Sequence[str] | None, channel_axis: int | None = None
    ) -> None:
        self.module, self.names, self._channel_axis = module, names, channel_axis
        self._turn = threading.Lock()
        self._parts = dict(module.named_modules())
        for name in names or ():
            check_option("layer", name, self._parts)

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for tensor in filter(torch.is_tensor, self.module.state_dict().values()):
            digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
        return digest.hexdigest()

    def _as_positions(self, output: Any, name: str | int, count: int) -> np.ndarray:
        while isinstance(output, tuple | list | Mapping) and len(output):
            output = next(iter(output.values() if isinstance(output, Mapping) else output))
        if not torch.is_tensor(output) or output.shape[:1] != (count,):
            raise ValueError(f"the layer {name!r} gives no tensor whose first axis is the batch")
        axis = (1 if output.ndim > 3 else -1) if self._channel_axis is None else self._channel_axis
        output = output.movedim(axis, -1) if output.ndim > 2 else output.reshape(count, -1)
        return output.reshape(count, -1, output.shape[-1]).float().cpu().numpy()

    def _run(self, arguments: list[Any], options: dict[str, Any]) -> dict[Any, Any]:
        if self.names is None:
            if not (
                states := self.module(*arguments, **options, output_hidden_states=True).get("hidden_states")
            ):
                raise ValueError("it gives no hidden states")
            return dict(enumerate(states))
        outputs: dict[str, Any] = {}

        def keep(name: str, part: Any, inputs: Any, output: Any) -> None:
            if name in outputs:
                raise ValueError(
                    f"the layer {name!r} runs more than once for an input; name a part that holds it"
                )
            # Copied, because an in-place ReLU may overwrite it.
            outputs[name] = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, output)

        with ExitStack() as stack:
            for name in dict.fromkeys(self.names):
                stack.enter_context(self._parts[name].register_forward_hook(partial(keep, name)))
            self.module(*arguments, **options)
        if idle := [name for name in self.names if name not in outputs]:
            raise ValueError(f"the layer {idle[0]!r} is never called; name the parts within it")
        return {name: outputs[name] for name in self.names}

    def __call__(self, inputs: Any) -> list[np.ndarray]:
        """The layers for a batch, or a mapping of batches. The module runs in eval mode, and is restored."""
        weights = (weight for weight in self.module.parameters() if weight.is_floating_point())
        like = next(weights, torch.empty(0))

        def placed(values: Any) -> Any:
            tensor = values.clone() if torch.is_tensor(values) else torch.tensor(np.asarray(values))
            return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)

        by_name = isinstance(inputs, Mapping)
        tensors = {key: placed(values) for key, values in (inputs if by_name else {"": inputs}).items()}
        with self._turn, torch.no_grad(), ExitStack() as stack:
            for part in (child for child in self._parts.values() if child.training):
                stack.callback(setattr, part, "training", True)
                part.training = False
            try:
                outputs = self._run(*(([], tensors) if by_name else ([tensors[""]], {})))
            except (RuntimeError, TypeError, IndexError, AttributeError) as error:
                # A ValueError is reported with the name of its input.
                raise ValueError(f"the model raised {type(error).__name__}: {error}") from error
        count = len(next(iter(tensors.values())))
        return [self._as_positions(output, name, count) for name, output in outputs.items()]
