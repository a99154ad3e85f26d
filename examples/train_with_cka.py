"""Train a Flax model, with optax, so that its hidden layer takes on the geometry of a target.

The data are synthetic. CKA compares layers of different widths, so no read-out has to be fitted.
"""

import jax
import optax
from flax import nnx

import rsajax

inputs = jax.random.normal(jax.random.key(0), (512, 4))
targets = jax.numpy.abs(inputs[:, :2])
model = nnx.Sequential(nnx.Linear(4, 32, rngs=nnx.Rngs(1)), nnx.relu, nnx.Linear(32, 16, rngs=nnx.Rngs(2)))
optimizer = nnx.Optimizer(model, optax.adam(1e-2), wrt=nnx.Param)


@nnx.jit
def step(model, optimizer, x, y):
    gradients = nnx.grad(lambda model: 1 - rsajax.cka(model(x), y, debiased=True))(model)
    optimizer.update(model, gradients)


before = rsajax.cka(model(inputs[384:]), targets[384:])
for _ in range(100):
    for start in range(0, 384, 128):
        step(model, optimizer, inputs[start : start + 128], targets[start : start + 128])
after = rsajax.cka(model(inputs[384:]), targets[384:])
print(f"CKA on held-out inputs: {before:.2f} before training, {after:.2f} after")
