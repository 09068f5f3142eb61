"""One recurrent classifier in each library: the same cell, initial scale, Adam and batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import pytorch
from bench.networks import Array, jax_adam, jax_jit

CLASSES = 4
Predict = Callable[[Sequence[Array]], Array]
Fit = Callable[[Sequence[Array], Array], Predict]


@dataclass(frozen=True)
class Recipe:
    """`cell` is "lstm", "gru" or "peephole"."""

    cell: str
    inputs: int
    hidden: int
    batch: int
    epochs: int
    device: str = "cpu"
    precision: str = "exact"

    @property
    def width(self) -> int:
        return self.hidden * (3 if self.cell == "gru" else 4)

    def start(self) -> dict[str, Array]:
        """Return initial weights of pyml's scale."""
        rng, hidden = np.random.default_rng(0), self.hidden
        bounds = {
            "incoming": ((self.inputs, self.width), 6 / (self.inputs + hidden)),
            "recurrent": ((hidden, self.width), 1 / hidden),
            "output": ((hidden, CLASSES), 6 / (hidden + CLASSES)),
        }
        weights = {n: rng.uniform(-1, 1, shape) * b**0.5 for n, (shape, b) in bounds.items()}
        weights["bias"] = np.repeat([0, 0, 0] if self.cell == "gru" else [0, 1, 0, 0], hidden)
        weights |= {"offset": np.zeros(CLASSES), "extra": np.zeros((3, hidden))}
        return {name: each.astype(np.float32) for name, each in weights.items()}


def with_estimator(recipe: Recipe) -> Fit:
    from pyml_rnn import RNNClassifier

    options: Any = {"batch_size": recipe.batch, "max_iter": recipe.epochs, "random_state": 0}
    options |= {"device": recipe.device, "precision": recipe.precision}
    model = RNNClassifier(recipe.cell, recipe.hidden, n_iter_no_change=recipe.epochs, **options)
    return lambda X, y: model.fit(X, y).predict


def own_lstm(x: Any, size: int) -> Any:
    """An LSTM as a user might write it, with a `Dense` for each gate."""
    from pyml_bp import lumps
    from pyml_rnn import lag

    previous, held = lag(size), lag(size)

    def gate(function: Any) -> Any:
        return function(lumps.Dense(x, size) + lumps.Dense(previous, size, bias=False))

    state = gate(lumps.Sigmoid) * held + gate(lumps.Sigmoid) * gate(lumps.Tanh)
    held.follows(state)
    previous.follows(output := gate(lumps.Sigmoid) * lumps.Tanh(state))
    return output


def graph(recipe: Recipe, is_own: bool = False, per_step: bool = False) -> Any:
    from pyml_bp import lumps
    from pyml_rnn import GRU, LSTM, RNN, steps

    x, size = steps.Input(recipe.inputs), recipe.hidden
    if recipe.cell == "gru":
        cell: Any = GRU(x, size)
    else:
        cell = own_lstm(x, size) if is_own else LSTM(x, size, peepholes=recipe.cell == "peephole")
    logits = lumps.Dense(cell if per_step else steps.Last(cell), CLASSES)
    loss = None if per_step else lumps.SoftmaxCrossEntropy(logits, lumps.Input(1, "y"))
    return RNN(logits, loss, random_state=0, device=recipe.device, precision=recipe.precision)


def with_graph(recipe: Recipe, is_own: bool = False) -> Fit:
    def fit(X: Sequence[Array], y: Array) -> Predict:
        net = graph(recipe, is_own)
        net.fit({"x": X, "y": y}, batch_size=recipe.batch, epochs=recipe.epochs)
        return lambda X: net.predict(X).argmax(axis=1)

    return fit


def padded(X: Sequence[Array]) -> tuple[Array, Array | None]:
    """Return the sequences as one array, and their lengths if those differ."""
    if isinstance(X, np.ndarray):
        return X, None
    lengths = np.array([len(each) for each in X])
    table = np.zeros((len(X), lengths.max(), X[0].shape[1]), np.float32)
    table[np.arange(lengths.max()) < lengths[:, np.newaxis]] = np.concatenate(X)
    return table, lengths


def _advance(cell: str, ops: Any, weights: Any, state: Any, fed: Any) -> Any:
    """Return the output and the cells' state after a step. `ops` has `split`, `sigmoid`, `tanh`."""
    (output, held), extra = state, weights["extra"]
    recalled = output @ weights["recurrent"]
    if cell == "gru":
        fed, recalled = ops.split(fed, 3), ops.split(recalled, 3)
        reset, update = (ops.sigmoid(fed[i] + recalled[i]) for i in range(2))
        candidate = ops.tanh(fed[2] + reset * (recalled[2] + extra[0]))
        return candidate + update * (output - candidate), held
    admit, forget, candidate, release = ops.split(fed + recalled, 4)
    if cell == "peephole":
        admit, forget = admit + held * extra[0], forget + held * extra[1]
    held = ops.sigmoid(forget) * held + ops.sigmoid(admit) * ops.tanh(candidate)
    release = release + held * extra[2] if cell == "peephole" else release
    return ops.sigmoid(release) * ops.tanh(held), held


def pytorch_layers(recipe: Recipe) -> tuple[Any, Any]:
    """Return a function from a batch to the outputs at each step, and the module that it trains."""
    import torch

    start = {name: torch.from_numpy(each) for name, each in recipe.start().items()}
    if recipe.cell != "peephole":
        kind = torch.nn.GRU if recipe.cell == "gru" else torch.nn.LSTM
        layer = kind(recipe.inputs, recipe.hidden, batch_first=True)
        values = start["incoming"].T, start["recurrent"].T, start["bias"], 0 * start["bias"]
        layer.load_state_dict(dict(zip(layer.state_dict(), values, strict=True)))
        return layer, layer
    weights = torch.nn.ParameterDict(start)

    class Ops:
        sigmoid, tanh = torch.sigmoid, torch.tanh
        split = staticmethod(lambda x, parts: x.chunk(parts, 1))

    def by_hand(x: Any) -> Any:
        state, outputs = [x.new_zeros(len(x), recipe.hidden)] * 2, []
        for fed in (x @ weights["incoming"] + weights["bias"]).unbind(1):
            state = _advance(recipe.cell, Ops, weights, state, fed)
            outputs.append(state[0])
        return torch.stack(outputs, 1), None

    return by_hand, weights


def with_pytorch(recipe: Recipe, packs: bool = False, captures: bool = False) -> Fit:
    import torch

    def fit(X: Sequence[Array], y: Array) -> Predict:
        def logits(x: Any, lengths: Any) -> Any:
            if lengths is None:
                return head(layer(x)[0][:, -1])
            if not packs:
                return head(layer(x[:, : lengths.max()])[0][torch.arange(len(x)), lengths - 1])
            final = layer(torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, False))[1]
            return head((final if recipe.cell == "gru" else final[0])[0])

        def tensors(X: Sequence[Array]) -> tuple[Any, Any]:
            table, lengths = padded(X)
            return torch.from_numpy(table).to(device), None if lengths is None else torch.tensor(
                lengths
            )

        def cost(rows: Any) -> Any:
            own = None if lengths is None else lengths[rows.cpu()]
            result = logits(inputs.index_select(0, rows), own)
            return torch.nn.functional.cross_entropy(result, targets[rows])

        torch.manual_seed(0)
        pytorch.set_precision(recipe.precision)
        (layer, module), head = pytorch_layers(recipe), torch.nn.Linear(recipe.hidden, CLASSES)
        torch.nn.init.xavier_uniform_(head.weight)
        model = torch.nn.ModuleList([module, head]).to(device := recipe.device)
        (inputs, lengths), targets = tensors(X), torch.from_numpy(y).to(device)
        pytorch.train(model.parameters(), cost, len(X), recipe.batch, recipe.epochs, captures)

        def predict(X: Sequence[Array]) -> Array:
            with torch.inference_mode():
                return np.asarray(logits(*tensors(X)).argmax(1).cpu().numpy())

        return predict

    return fit


def with_jax(recipe: Recipe) -> Fit:
    import jax
    import jax.numpy as jnp

    class Ops:
        sigmoid, tanh = jax.nn.sigmoid, jnp.tanh
        split = staticmethod(lambda x, parts: jnp.split(x, parts, 1))

    def logits(weights: Any, x: Any, lengths: Any) -> Any:
        def step(state: Any, fed: Any) -> Any:
            state = _advance(recipe.cell, Ops, weights, state, fed)
            return state, None if lengths is None else state[0]

        fed, zeros = x.swapaxes(0, 1) @ weights["incoming"], jnp.zeros((len(x), recipe.hidden))
        state, outputs = jax.lax.scan(step, (zeros, zeros), fed + weights["bias"])
        last = state[0] if lengths is None else outputs[lengths - 1, jnp.arange(len(x))]
        return last @ weights["output"] + weights["offset"]

    def loss(weights: Any, x: Any, lengths: Any, y: Any) -> Any:
        chances = jax.nn.log_softmax(logits(weights, x, lengths))
        return -jnp.mean(jnp.take_along_axis(chances, y[:, None], axis=1))

    def epoch(state: Any, tables: Any, batches: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            taken = jax.tree.map(lambda table: table[rows], tables)
            return jax_adam(state, jax.grad(loss)(state[0], *taken)), None

        return jax.lax.scan(step, state, batches)[0]

    run_epoch, forward = jax_jit(epoch, recipe.precision, donate_argnums=0), jax.jit(logits)

    def fit(X: Sequence[Array], y: Array) -> Predict:
        rng, start = np.random.default_rng(0), recipe.start()
        zeros = [jax.tree.map(np.zeros_like, start) for _ in range(2)]
        state, tables = jax.device_put(((start, *zeros, np.float32(1)), (*padded(X), y)))
        for _ in range(recipe.epochs):
            batches = rng.permutation(len(X)).astype(np.int32).reshape(-1, recipe.batch)
            state = run_epoch(state, tables, batches)
        weights = jax.block_until_ready(state[0])
        return lambda X: np.asarray(forward(weights, *padded(X)).argmax(1))

    return fit
